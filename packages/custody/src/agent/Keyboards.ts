// What has been typed into each terminal, so that a permission check sees a whole line even if it came in pieces.
import { Semaphore } from "effect"
import type { JobInfo } from "../model/Result.ts"
import { nothingTyped, type Typed } from "./typing.ts"

export interface Keyboard {
  typed: Typed
  /** Held from the check of some input until it is sent, so that two calls cannot each pass with half of a command. */
  readonly lock: Semaphore.Semaphore
}

export class Keyboards {
  private readonly all = new Map<string, Keyboard>()
  /** The terminals that an agent left running before a restart. What it typed into them is unknown. */
  private readonly inherited: Set<string>

  constructor(inherited: ReadonlyArray<JobInfo>) {
    this.inherited = new Set(inherited.map(({ id }) => id))
  }

  of({ id, kind }: JobInfo): Keyboard {
    // Leftovers inherit the input of the job that left them, with whatever was half typed there.
    const typed = { ...nothingTyped, certain: kind !== "leftovers" && !this.inherited.has(id) }
    const keyboard = this.all.get(id) ?? { typed, lock: Semaphore.makeUnsafe(1) }
    this.all.set(id, keyboard)
    return keyboard
  }

  forget(id: string): void {
    this.all.delete(id)
    this.inherited.delete(id)
  }
}
