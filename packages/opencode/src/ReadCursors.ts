// What the model has seen of each terminal, and what it has typed there.
import { Semaphore } from "effect"
import type { JobInfo } from "effect-custody"
import { nothingTyped, type Typed } from "./permission/typing.ts"

export interface Place {
  /** The cursor up to which output has been shown. */
  shown: number
  /** Where a wait looks for text. It lags behind `shown` while the model has only had a glimpse. */
  sought: number
  typed: Typed
  /** Held from the check of some input until it is sent, so that two halves of a command cannot pass side by side. */
  readonly keyboard: Semaphore.Semaphore
}

export class ReadCursors {
  private readonly places = new Map<string, Place>()

  of({ id, kind }: JobInfo): Place {
    const place = this.places.get(id) ?? {
      shown: 0,
      sought: 0,
      // Leftovers inherit the input of the job that left them, with whatever was half typed there.
      typed: { ...nothingTyped, certain: kind !== "leftovers" },
      keyboard: Semaphore.makeUnsafe(1),
    }
    this.places.set(id, place)
    return place
  }

  forget(id: string): void {
    this.places.delete(id)
  }
}
