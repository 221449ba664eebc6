// How the job of `custody run` is connected to the user's terminal, or to whatever stands in its place.
import { fstatSync, statSync } from "node:fs"
import { isatty } from "node:tty"
import { Effect, type Scope, Stream } from "../effect.ts"
import type { Job } from "../Job.ts"
import type { CommandOptions } from "../model/options.ts"
import type { Result } from "../model/Result.ts"
import { hostInput, hostSize } from "./hostStreams.ts"
import {
  belowJobControl,
  catchSuspension,
  followLeader,
  isInBackground,
  suspendTreeOn,
  untilForeground,
} from "./jobControl.ts"
import { mirrorTerminal } from "./mirrorTerminal.ts"

export interface Needs {
  readonly pty: boolean
  readonly json: boolean
  /** Whether a flag acts on the output, which must then pass through the CLI. */
  readonly seesOutput: boolean
  /** The `node` engine finds a job's orphans by their session, so there a job cannot stay in the user's. */
  readonly needsSession: boolean
  readonly stopSignal: NodeJS.Signals | undefined
}

export interface Connection {
  readonly options: CommandOptions
  /** Whether the program has died of a Ctrl+C that went to it, and not to the CLI. */
  readonly diedOfCtrlC?: (result: Result) => boolean
  /** Runs for as long as the job does. */
  readonly attend?: ((job: Job) => Effect.Effect<unknown, never, Scope.Scope>) | undefined
}

/**
 * Programs such as rg act on what kind of file their stdin is, so the child gets the very one that we were given. Only
 * /dev/null is opened anew, because `nohup` opens it so that it cannot be read.
 */
const sameInput = (): "" | { readonly file: string } => {
  const input = fstatSync(0)
  return input.isCharacterDevice() && input.rdev === statSync("/dev/null").rdev ? "" : { file: "/dev/stdin" }
}

const sharedTerminal = (suspension: Effect.Effect<void>): Connection => ({
  options: { stdio: "inherit", stdin: sameInput() },
  diedOfCtrlC: ({ signal }) => signal === "SIGINT",
  attend: (job) => followLeader(suspension, job),
})

/** It is the user's terminal that draws the output, so the program keeps the variables that describe that one. */
const mirroredTerminal = ({ stopSignal }: Needs): Connection => {
  const { PWD: _, ...env } = process.env
  const posix: CommandOptions = { env, wrap: (argv) => belowJobControl(argv, stopSignal) }
  let sawCtrlC = false
  return {
    options: { pty: hostSize(), ...(process.platform !== "win32" && posix) },
    // The sh of `belowJobControl` may exit with 130 in its place.
    diedOfCtrlC: ({ signal, exitCode }) => sawCtrlC && (signal === "SIGINT" || exitCode === 130),
    attend: (job) => mirrorTerminal(job, (keys) => (sawCtrlC ||= keys.includes(0x03))),
  }
}

const forwarded = ({ pty }: Needs, stdin: typeof hostInput): Connection => ({
  options: { pty: pty && hostSize(), unattended: !(pty && isatty(0)), stdin },
})

const onPipes = (suspension?: Effect.Effect<void>): Connection => ({
  options: { stdin: sameInput() },
  attend: suspension && ((job) => suspendTreeOn(suspension, job)),
})

/** Chooses the connection that is most like running the program directly, and that the flags allow. */
export const connectionFor = Effect.fnUntraced(function* (
  needs: Needs,
): Effect.fn.Return<Connection, never, Scope.Scope> {
  const { pty, json, seesOutput, needsSession } = needs
  if (pty && !json && isatty(0)) return mirroredTerminal(needs)
  if (pty || process.platform === "win32") return forwarded(needs, hostInput)
  if (!json && !seesOutput && !needsSession && [0, 1, 2].some(isatty)) return sharedTerminal(yield* catchSuspension)
  if (!json && [0, 1, 2].every(isatty)) return mirroredTerminal(needs)
  if (isInBackground()) return forwarded(needs, Stream.unwrap(Effect.as(untilForeground, hostInput)))
  return onPipes(isatty(0) ? yield* catchSuspension : undefined)
})
