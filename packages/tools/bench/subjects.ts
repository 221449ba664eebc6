// The library, through its public API, and what the sections give it to do.
import { randomBytes } from "node:crypto"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { NodeServices } from "@effect/platform-node"
import { type Effect, Layer, Logger, ManagedRuntime } from "effect"
import { layer, Shell, TerminalManager } from "effect-custody"
import { scratch } from "./measure.ts"

export type EngineName = "supervisor" | "node"

export const engineNames: ReadonlyArray<EngineName> = ["supervisor", "node"]

export interface Subject {
  readonly shell: Shell["Service"]
  readonly terminals: TerminalManager["Service"]
  readonly run: <A, E>(effect: Effect.Effect<A, E>, options?: Effect.RunOptions) => Promise<A>
  readonly close: () => Promise<void>
}

/** The services on one engine, with the defaults and no logger. */
export const open = async (engine: EngineName, make: typeof layer = layer): Promise<Subject> => {
  const services = make({ engine })
  const runtime = ManagedRuntime.make(Layer.provideMerge(services, Logger.layer([])))
  return {
    shell: await runtime.runPromise(Shell),
    terminals: await runtime.runPromise(TerminalManager),
    run: (effect, options) => runtime.runPromise(effect, options),
    close: () => runtime.dispose(),
  }
}

/** Runs effects that need Effect's own spawner for Node. */
export const effectNode = ManagedRuntime.make(NodeServices.layer)

/** A new file of this many MiB of random text, in lines of 64 bytes. */
export const textFile = (mebibytes: number): string => {
  const text = Buffer.from(randomBytes(mebibytes * 0.75 * 2 ** 20).toString("base64"))
  for (let end = 63; end < text.length; end += 64) text[end] = 10
  const file = join(scratch(), "text")
  writeFileSync(file, text)
  return file
}

/** Stops a benchmark whose work went wrong, since its figure would mean nothing. */
export const check = (ok: boolean, what: string): void => {
  if (!ok) throw new Error(`Expected ${what}`)
}
