import { Predicate } from "../effect.ts"
import type { Script } from "./sh/sh.ts"

const TypeId = Symbol.for("effect-custody/Pipeline")

/** The opaque value of `pipeline`. */
export interface Pipeline {
  readonly [TypeId]: ReadonlyArray<Command>
}

/** A script for the shell, a program and its arguments to run with no shell, or the value of `sh` or `pipeline`. */
export type Command = string | ReadonlyArray<string> | Script | Pipeline

/**
 * Commands that run as one job, each reading what the one before it writes. Kernel pipes join them, so those bytes never
 * pass through the host. The job ends as its last stage that failed.
 *
 * @example
 * ```ts
 * shell.string(pipeline(["git", "log", "--oneline"], sh`grep -c -e ${text}`))
 * ```
 */
export const pipeline = (...stages: ReadonlyArray<Command>): Pipeline => ({ [TypeId]: stages })

const isPipeline = (input: unknown): input is Pipeline => Predicate.hasProperty(input, TypeId)

export type Stage = Exclude<Command, Pipeline>

/** Any other command is a pipeline of one stage. */
export const stagesOf = (command: Command): ReadonlyArray<Stage> =>
  isPipeline(command) ? command[TypeId].flatMap(stagesOf) : [command]
