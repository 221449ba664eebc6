// Checks all that can be checked of a spec, before any stage starts or any file is touched.
import { spawnSync } from "node:child_process"
import { closeSync, openSync, readSync } from "node:fs"
import { resolve } from "node:path"
import { Array as Arr, Effect, Record } from "effect"
import { attempt } from "../model/attempt.ts"
import { errnoOf } from "../model/errno.ts"
import { readProc } from "./procfs.ts"
import { type SpawnError, Unavailable } from "../model/errors.ts"
import type { Argv, LeaderExit, Spec, StageExit, TreeExit } from "./Engine.ts"
import { handsOver } from "./files/handover.ts"
import { cannotStart, changesUser, locate, spawnError, which } from "./locate.ts"
import { locateOnWindows } from "./windowsCommand/commandLine.ts"

export interface Stage {
  /** The job's spec, with this stage's `argv` and `env`. */
  readonly spec: Spec
  /** The absolute path of its program. */
  readonly file: string
  /** On Windows, all of its arguments as the one line that the program gets. */
  readonly commandLine?: string
}

export type Stages = Arr.NonEmptyReadonlyArray<Stage>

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

const headOf = (file: string): string => {
  const head = Buffer.alloc(256)
  const fd = openSync(file, "r")
  try {
    return head.toString("utf8", 0, readSync(fd, head))
  } finally {
    closeSync(fd)
  }
}

/** The errno that `execve` is sure to give. `execvp` would hand bare text to `sh`, which an argv is never to meet. */
const execError = ({ spec, file }: Stage): string | undefined => {
  const head = attempt(() => headOf(file))
  if (head === undefined) return undefined
  if (!head.startsWith("#!")) return head.includes("\0") ? undefined : "ENOEXEC"
  const interpreter = /^#![ \t]*([!-~\r]+)[ \t\n]/.exec(head)?.[1]
  if (interpreter === undefined || which(resolve(spec.cwd, interpreter), "/", "") !== undefined) return undefined
  return attempt(() => headOf(resolve(spec.cwd, interpreter))) === undefined ? "ENOENT" : "EACCES"
}

/** Bytes of arguments and environment that every system takes. */
const alwaysFits = 128 * 1024
/** Bytes that an engine's marker and a script's interpreter may add. */
const addedLater = 1024

/** The limit depends on the system and on the size of the stack, so `sh` is tried with blanks of the same sizes. */
const isTooLarge = ({ spec: { argv, env }, file }: Stage): boolean => {
  const strings = [file, ...argv, ...Object.entries(env).map((pair) => pair.join("="))]
  const sizes = [addedLater, ...strings.map((text) => Buffer.byteLength(text))]
  // Each string also takes a NUL and a pointer.
  if (sizes.reduce((sum, size) => sum + size + 9, 0) < alwaysFits) return false
  const blanks = sizes.map((size) => " ".repeat(size))
  return errnoOf(spawnSync("/bin/sh", ["-c", ":", ...blanks], { env: {}, stdio: "ignore" }).error) === "E2BIG"
}

const capability = { gid: 0x40, uid: 0x80 }

const mayBecome = (kind: "uid" | "gid", id: number | undefined): boolean => {
  const own = kind === "uid" ? [process.getuid?.(), process.geteuid?.()] : [process.getgid?.(), process.getegid?.()]
  if (id === undefined || own.includes(id)) return true
  const held = /^CapEff:.*(..)$/m.exec(attempt(() => readProc("self/status")) ?? "")?.[1]
  return held === undefined ? process.geteuid?.() === 0 : (Number.parseInt(held, 16) & capability[kind]) !== 0
}

const isId = (id: number | undefined): boolean => id === undefined || (id === (id | 0) && id >= 0)

const userError = (spec: Spec): SpawnError | undefined => {
  if (!changesUser(spec)) return undefined
  if (!isId(spec.uid) || !isId(spec.gid))
    return cannotStart(spec, "BadUser", "EINVAL", "its uid or gid is out of range")
  return mayBecome("uid", spec.uid) && mayBecome("gid", spec.gid) ? undefined : spawnError(spec, "EPERM")
}

const locateStage = (spec: Spec): Effect.Effect<Stage, SpawnError> =>
  process.platform === "win32"
    ? Effect.map(locateOnWindows(spec), (command) => ({ spec, ...command }))
    : Effect.map(locate(spec), (file) => ({ spec, file }))

/** Finds each stage's program. With `inspect` it also reads the head of each, to foresee a failing exec. */
export const locateStages = Effect.fnUntraced(function* (
  spec: Spec,
  inspect: boolean,
): Effect.fn.Return<Stages, SpawnError | Unavailable> {
  if (isPipeline(spec)) {
    if (spec.io._tag === "Pty") return yield* noPipeline("on a terminal")
    if (spec.io.fds.length > 3 || spec.io.fds.includes("duplex")) return yield* noPipeline("with extra descriptors")
  }
  const stages: Arr.NonEmptyArray<Stage> = [yield* locateStage(specOfStage(spec, spec.argv, 0))]
  for (const argv of spec.pipeTo ?? []) stages.push(yield* locateStage(specOfStage(spec, argv, stages.length)))
  for (const stage of inspect ? stages : []) {
    const code = execError(stage) ?? ((isPipeline(spec) || handsOver(spec)) && isTooLarge(stage) ? "E2BIG" : undefined)
    if (code !== undefined) return yield* spawnError(stage.spec, code)
  }
  const refusal = userError(spec)
  return refusal === undefined ? stages : yield* refusal
})

/** A tree's ending, from that of its last stage and those of all. */
export const treeExit = (last: LeaderExit, stages: ReadonlyArray<StageExit>): TreeExit =>
  stages.length > 1 ? { ...last, stages } : last
