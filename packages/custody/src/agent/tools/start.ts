// Has a command allowed, and starts it.
import { Effect, type Scope } from "../../effect.ts"
import { environmentFor } from "../../command/environment.ts"
import type { CommandOptions } from "../../model/options.ts"
import type { Job } from "../../Job.ts"
import { makeJob } from "../../job/handle/handle.ts"
import type { StopFailed } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import { releaseSharedDaemons } from "../../model/sharedDaemons.ts"
import { AgentSession, type AllowedCommand, type CommandRequest, Permission, type ToolFailure } from "../host.ts"
import type { Reply } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"
import { inSession, type SessionTurn } from "./session.ts"
import { mayOutlastCall, type ToolServices } from "./tool.ts"

/** Desktop programs and ssh often set no locale, and `ls`, readline and others then mangle all that is not ASCII. */
const withLocale = Effect.fnUntraced(function* (
  launch: AllowedCommand,
): Effect.fn.Return<AllowedCommand, ToolFailure, ToolContext> {
  const { options, server } = (yield* ToolContext).jobs.defaults
  const { LC_ALL, LC_CTYPE, LANG } = yield* environmentFor({
    cwd: launch.cwd,
    pty: false,
    server: server && (yield* server),
    env: { ...options.env, ...launch.env },
    inheritEnv: launch.inheritEnv ?? options.inheritEnv,
  })
  if (LC_ALL || LC_CTYPE || LANG || process.platform === "win32") return launch
  return { ...launch, env: { ...launch.env, LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8" } }
})

export const allow = (
  requested: CommandRequest,
  turn?: SessionTurn,
): Effect.Effect<AllowedCommand, ToolFailure, Permission | ToolContext> =>
  Effect.flatMap(
    Permission.use(({ command }) => command(turn === undefined ? requested : { ...requested, workdir: turn.workdir })),
    withLocale,
  )

export interface Started {
  readonly job: Job
  /** Waits for the end, and in a session takes over what the command has changed. */
  readonly outcome: Effect.Effect<Result, StopFailed>
}

const start = Effect.fnUntraced(function* (
  kind: "shell" | "terminal",
  launch: AllowedCommand,
  extra: CommandOptions,
  workdir: string | undefined,
  turn: SessionTurn | undefined,
): Effect.fn.Return<Started, ToolFailure, AgentSession | ToolContext | Scope.Scope> {
  const context = yield* ToolContext
  const { id: owner } = yield* AgentSession
  const { command, cwd, shell, env, inheritEnv, secrets, timeout } = launch
  const options: CommandOptions = {
    shell,
    inheritEnv,
    secrets,
    owner,
    stderr: "merge",
    timeout: timeout || undefined,
    ...extra,
  }
  if (turn === undefined) {
    const job = yield* (kind === "shell" ? context.shell : context.terminals).start(command, { ...options, cwd, env })
    return { job, outcome: job.wait }
  }
  // The folder goes as the model gave it, since a sandbox must not be told one that an earlier command has chosen.
  const use = { kind, gives: kind === "shell" ? "result" : "job" } as const
  const { job, outcome } = yield* (yield* turn.open(launch)).start(use, command, {
    ...options,
    cwd: workdir || undefined,
  })
  return { job: makeJob(job), outcome }
})

/** Starts a command that ends with the call. */
export const startForeground = Effect.fnUntraced(function* (
  { workdir }: CommandRequest,
  launch: AllowedCommand,
  turn: SessionTurn | undefined,
): Effect.fn.Return<Started, ToolFailure, ToolServices> {
  const { mustFinish } = yield* AgentSession
  const leftovers = mustFinish === true ? releaseSharedDaemons("stop") : undefined
  const { relay } = launch
  const onOutput: CommandOptions["onOutput"] = relay && (({ data }) => Effect.sync(() => relay(data)))
  return yield* start("shell", launch, { stdin: "", onOutput, leftovers }, workdir, turn)
})

/** Starts a terminal, which is the call's until the call succeeds, and then the conversation's. It then gives `reply`. */
export const startTerminal = Effect.fnUntraced(function* (
  requested: CommandRequest,
  extra: Pick<CommandOptions, "name" | "pty" | "stdin">,
  reply: (job: Job) => Effect.Effect<Reply, ToolFailure, ToolServices>,
): Effect.fn.Return<Reply, ToolFailure, ToolServices> {
  const { key } = yield* AgentSession
  const { job, turn } = yield* inSession(
    requested,
    Effect.fnUntraced(function* (turn) {
      const launch = yield* allow(requested, turn)
      yield* mayOutlastCall
      return { turn, ...(yield* start("terminal", launch, { ...extra, key }, requested.workdir, turn)) }
    }),
  )
  yield* job.detachOnSuccess
  return turn === undefined ? yield* reply(job) : turn.tell(yield* turn.hurry(reply(job)))
})
