// Splits a spec into its stages, and checks as much as possible before any of them starts or any file is touched.
import { spawnSync } from "node:child_process"
import { Array as Arr, Effect, Record } from "../effect.ts"
import { attempt } from "../model/attempt.ts"
import { errnoOf } from "../model/errno.ts"
import { type SpawnError, Unavailable } from "../model/errors.ts"
import type { Argv, Lacks, Spec } from "./Engine.ts"
import { handsOver } from "./files/handover.ts"
import { changesUser, locate, resolveIn, spawnError, which } from "./locate.ts"
import { locateOnWindows } from "./windowsCommand/commandLine.ts"
import { userError } from "./users.ts"
import { readPart } from "./files/openFile.ts"

export interface LocatedStage {
  /** The job's spec, with this stage's `argv` and `env`. */
  readonly spec: Spec
  /** The path of its program, which is absolute or starts from `spec.cwd`. */
  readonly file: string
  /** On Windows, all of its arguments as the one line that the program gets. */
  readonly commandLine?: string
}

export type LocatedStages = Arr.NonEmptyReadonlyArray<LocatedStage>

/** Whether the spec has more than one stage. */
export const isPipeline = ({ pipeTo = [] }: Spec): boolean => pipeTo.length > 0

/** Names a variable that only one stage gets. packages/supervisor/src/spawn.c reads such names too. */
export const stageVariable = (stage: number, index: number): string => `__CUSTODY_${stage}_${index}`

const specOfStage = (spec: Spec, argv: Argv, stage: number): Spec => {
  const isForStage = (name: string): boolean => Number(/^__CUSTODY_(\d+)/.exec(name)?.[1] ?? stage) === stage
  const isShared = !isPipeline(spec) || Object.keys(spec.env).every(isForStage)
  return { ...spec, argv, env: isShared ? spec.env : Record.filter(spec.env, (_, name) => isForStage(name)) }
}

/** The error for a pipeline that cannot be had. */
export const noPipeline = (cause: string): Unavailable =>
  new Unavailable({ reason: "Pipeline", message: `Cannot run a pipeline ${cause}. Write it as one shell script.` })

const headOf = (file: string): string | undefined => attempt(() => readPart(file, 256).toString())

/**
 * The errno that `execve` is sure to fail with, if any. A text file without `#!` is refused, because `execvp` would
 * hand it to `sh`, and an argv must never go through a shell.
 */
const execError = ({ spec, file }: LocatedStage): string | undefined => {
  const head = headOf(resolveIn(spec.cwd, file))
  if (head === undefined) return undefined
  if (!head.startsWith("#!")) return head.includes("\0") ? undefined : "ENOEXEC"
  const interpreter = /^#![ \t]*([!-~\r]+)[ \t\n]/.exec(head)?.[1]
  if (interpreter === undefined || which(resolveIn(spec.cwd, interpreter), "/", "") !== undefined) return undefined
  return headOf(resolveIn(spec.cwd, interpreter)) === undefined ? "ENOENT" : "EACCES"
}

/** Every system accepts arguments and an environment of this many bytes. */
const alwaysFits = 128 * 1024
/** An engine's marker and a script's interpreter may add this many bytes. */
const addedLater = 1024

/** The limit depends on the system and on the size of the stack, so `sh` is tried with blanks of the same sizes. */
const isTooLarge = ({ spec: { argv, env }, file }: LocatedStage): boolean => {
  const strings = [file, ...argv, ...Object.entries(env).map((pair) => pair.join("="))]
  const sizes = [addedLater, ...strings.map((text) => Buffer.byteLength(text))]
  // Each string also takes a NUL and a pointer.
  if (sizes.reduce((sum, size) => sum + size + 9, 0) < alwaysFits) return false
  const blanks = sizes.map((size) => " ".repeat(size))
  return errnoOf(spawnSync("/bin/sh", ["-c", ":", ...blanks], { env: {}, stdio: "ignore" }).error) === "E2BIG"
}

const locateStage = (spec: Spec): Effect.Effect<LocatedStage, SpawnError> =>
  process.platform === "win32"
    ? Effect.map(locateOnWindows(spec), (command) => ({ spec, ...command }))
    : Effect.map(locate(spec), (file) => ({ spec, file }))

/** Finds each stage's program. With `inspect` it also reads the head of each, to foresee a failing exec. */
export const locateStages = Effect.fnUntraced(function* (
  spec: Spec,
  inspect: boolean,
): Effect.fn.Return<LocatedStages, SpawnError | Unavailable> {
  if (isPipeline(spec)) {
    if (spec.io._tag === "Pty") return yield* noPipeline("on a terminal")
    if (spec.io.fds.length > 3 || spec.io.fds.includes("duplex")) return yield* noPipeline("with extra descriptors")
  }
  const stages: Arr.NonEmptyArray<LocatedStage> = [yield* locateStage(specOfStage(spec, spec.argv, 0))]
  for (const argv of spec.pipeTo ?? []) stages.push(yield* locateStage(specOfStage(spec, argv, stages.length)))
  for (const stage of inspect ? stages : []) {
    const mustForesee = isPipeline(spec) || handsOver(spec) || spec.io._tag === "Pty"
    const code = execError(stage) ?? (mustForesee && isTooLarge(stage) ? "E2BIG" : undefined)
    if (code !== undefined) return yield* spawnError(stage.spec, code)
  }
  const refusal = userError(spec)
  return refusal === undefined ? stages : yield* refusal
})

const needs: ReadonlyArray<readonly [keyof Lacks, (spec: Spec) => boolean]> = [
  ["Pty", ({ io }) => io._tag === "Pty"],
  ["Pipeline", isPipeline],
  ["MemoryLimit", ({ maxMemory }) => maxMemory !== undefined],
  ["User", changesUser],
]

/** The error for a spec that needs something that the engine lacks, if it does. */
export const refusalOf = (lacks: Lacks, spec: Spec): Unavailable | undefined => {
  for (const [reason, isNeeded] of needs) {
    const message = lacks[reason]
    if (message !== undefined && isNeeded(spec)) return new Unavailable({ reason, message })
  }
  return undefined
}

/** What no engine can do on Windows. */
export const windowsLacks: Lacks = {
  Pty: "Cannot open a terminal: Windows is not supported. Use pipes, or run under WSL.",
  User: "Cannot set a uid or gid: Windows has neither.",
}
