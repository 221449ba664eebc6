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
  /** How many commands have ended their turns without leaving their changes. */
  unfinished: number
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

/** A command exits with this if its session's folder has gone, and the session then moves. */
const noFolder = 126

const exitsOnError = ({ runner }: ShellSession): boolean =>
  runner?.shared.state.options.includes("set -o errexit") === true

/**
 * Runs the effect in the turn of the request's session, or else at once if it names none. A command that has waited
 * behind one that did not finish is refused, since it may count on the other's `cd`.
 */
export const inSession = Effect.fnUntraced(function* <A, E, R>(
  { session: name, workdir, background = false }: CommandRequest,
  use: (turn: SessionTurn | undefined) => Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E | ToolError, R | ToolContext> {
  const { shellSessions, jobs, settings } = yield* ToolContext
  const { directory, longestCall } = settings
  if (name === undefined || directory === undefined) return yield* use(undefined)
  if (!shellSessions.has(name) && shellSessions.size >= mostSessions)
    return yield* new ToolError({ message: `There are ${mostSessions} sessions already. Use one of those.` })
  const session = shellSessions.get(name) ?? { turn: Semaphore.makeUnsafe(1), runner: undefined, unfinished: 0 }
  shellSessions.set(name, session)
  const folderNow = (): string => (session.runner === undefined ? resolve(directory) : folderOf(session.runner))
  const { unfinished } = session
  const began = yield* Clock.currentTimeMillis

  const takeTurn = Effect.gen(function* () {
    if (session.unfinished > unfinished) {
      const message = `Nothing was run, since the command before it in session ${name} did not finish. See its result first.`
      return yield* new ToolError({ message })
    }
    const waited = (yield* Clock.currentTimeMillis) - began
    const before = { folder: folderNow(), isNew: session.runner === undefined, exitsOnError: exitsOnError(session) }
    let hasFinished = background
    const turn: SessionTurn = {
      workdir: resolve(before.folder, workdir ?? ""),
      open: Effect.fnUntraced(function* ({ env }) {
        const plain = plainRunner(jobs.backend, Effect.succeed(jobs.defaults))
        return (session.runner ??= yield* openSession(plain.with({ cwd: before.folder, env, shell: defaultShell() })))
      }),
      hurry: Effect.updateService(ToolContext, (context) =>
        longestCall === undefined || waited < leastTime
          ? context
          : { ...context, settings: { ...settings, longestCall: Math.max(leastTime, longestCall - waited) } },
      ),
      tell: (reply, result) => {
        const { status, exitCode, diagnostics = [] } = result ?? {}
        const cwd = jobs.defaults.secrets.redact(folderNow())
        const hasMoved = folderNow() !== before.folder
        hasFinished = status === "exited" && !(exitCode === noFolder && hasMoved) && diagnostics.length === 0
        const state = before.isNew ? "is new, and is" : hasMoved ? "is now" : "stays"
        const notes = [
          ...(background || status === "exited" ? [] : ["This command changes nothing in the session."]),
          ...diagnostics,
          ...(exitsOnError(session) && !before.exitsOnError ? ["set -e stays on in the session."] : []),
          ...(before.isNew || hasMoved || workdir ? [`Session ${name} ${state} in ${JSON.stringify(cwd)}.`] : []),
        ]
        return { ...reply, notes: [...(reply.notes ?? []), ...notes], facts: { ...reply.facts, cwd } }
      },
    }
    return yield* Effect.ensuring(
      use(turn),
      Effect.sync(() => void (session.unfinished += hasFinished ? 0 : 1)),
    )
  })
  // A call may also be cancelled before its turn.
  return yield* Effect.onInterrupt(session.turn.withPermit(takeTurn), () =>
    Effect.sync(() => void session.unfinished++),
  )
})
