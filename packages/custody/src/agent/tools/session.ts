// The sessions that the model names. Commands with one name share the state of a bash, and take turns.
import { resolve } from "node:path"
import { Clock, Effect, Semaphore } from "../../effect.ts"
import { defaultShell } from "../../command/shells.ts"
import { plainRunner } from "../../job/handle/Runner.ts"
import { folderOf, openSession, type SessionRunner } from "../../job/handle/session.ts"
import type { StartError } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import { type AllowedCommand, type CommandRequest, ToolError } from "../host.ts"
import type { Reply } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"

export interface ShellSession {
  readonly turn: Semaphore.Semaphore
  /** There is none until a command has been allowed in it. */
  runner: SessionRunner | undefined
}

/** A session, during the turn of one command. */
export interface SessionTurn {
  /** The folder in which the command would run. */
  readonly workdir: string
  /** Gives what starts the command. A new session begins with the variables of the launch. */
  readonly open: (launch: AllowedCommand) => Effect.Effect<SessionRunner, StartError>
  /** Takes the time that the command has waited for its turn off the time that the rest of the call may take. */
  readonly hurry: <A, E, R>(rest: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R | ToolContext>
  /** Adds what has become of the session. A command that still runs has no result. */
  readonly tell: (reply: Reply, result?: Result) => Reply
}

const mostSessions = 256

/** A command that has waited for its turn still gets this many milliseconds before it goes on as a terminal. */
const leastTime = 1000

/** Runs the effect in the turn of the request's session, or else at once if it names none. */
export const inSession = Effect.fnUntraced(function* <A, E, R>(
  { session: name, workdir, background }: CommandRequest,
  use: (turn: SessionTurn | undefined) => Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E | ToolError, R | ToolContext> {
  const { shellSessions, jobs, settings } = yield* ToolContext
  const { directory } = settings
  if (name === undefined || directory === undefined) return yield* use(undefined)
  if (!shellSessions.has(name) && shellSessions.size >= mostSessions)
    return yield* new ToolError({ message: `There are ${mostSessions} sessions already. Use one of those.` })
  const session = shellSessions.get(name) ?? { turn: Semaphore.makeUnsafe(1), runner: undefined }
  shellSessions.set(name, session)
  const folderNow = (): string => (session.runner === undefined ? resolve(directory) : folderOf(session.runner))

  const turnOf = (isNew: boolean, before: string, waited: number): SessionTurn => ({
    hurry: Effect.updateService(ToolContext, (context) => {
      const { longestCall } = settings
      if (longestCall === undefined || waited < leastTime) return context
      return { ...context, settings: { ...settings, longestCall: Math.max(leastTime, longestCall - waited) } }
    }),
    workdir: resolve(before, workdir ?? ""),
    open: Effect.fnUntraced(function* ({ env }) {
      const plain = plainRunner(jobs.backend, Effect.succeed(jobs.defaults))
      return (session.runner ??= yield* openSession(plain.with({ cwd: before, env, shell: defaultShell() })))
    }),
    tell: (reply, result) => {
      const cwd = jobs.defaults.secrets.redact(folderNow())
      const hasMoved = folderNow() !== before
      const state = isNew ? "is new, and is" : hasMoved ? "is now" : "stays"
      const notes = [
        ...(background === true || result?.status === "exited" ? [] : ["This command changes nothing in the session."]),
        ...(result?.diagnostics ?? []),
        ...(isNew || hasMoved || workdir ? [`Session ${name} ${state} in ${JSON.stringify(cwd)}.`] : []),
      ]
      return { ...reply, notes: [...(reply.notes ?? []), ...notes], facts: { ...reply.facts, cwd } }
    },
  })
  const began = yield* Clock.currentTimeMillis
  return yield* session.turn.withPermit(
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      use(turnOf(session.runner === undefined, folderNow(), now - began)),
    ),
  )
})
