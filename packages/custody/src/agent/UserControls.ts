// What the user can see and do in the host's interface: move a waiting call to the background, answer a prompt that
// the model has handed over, and type into a terminal.
import { Deferred, Effect, Redacted, Stream, SubscriptionRef } from "../effect.ts"
import type { ControlError } from "../model/errors.ts"
import type { Job } from "../Job.ts"
import { AgentSession, ToolError, type WakeSession } from "./host.ts"
import type { TerminalStates } from "./TerminalStates.ts"
import { labelOf, messageAbout } from "./describe.ts"

/** A call that is waiting on a job. */
export interface WaitingCall {
  readonly job: Job
  readonly session: string
  /** True for a `shell` command, which becomes a terminal only if it is moved to the background. */
  readonly foreground: boolean
}

/** A prompt that the model has handed to the user. */
export interface PromptRequest {
  readonly job: Job
  readonly session: string
  readonly message: string
}

/** A line is typed with Enter after it. A `Redacted` one is masked in all later output. */
export type Answer = { readonly line: string | Redacted.Redacted<string> } | "done" | "declined"

/** What the host's interface calls. No permission rule is checked, so only the user's own client may reach these. */
export interface UserControls {
  readonly waiting: Effect.Effect<ReadonlyArray<WaitingCall>>
  /** Lets the session's calls return, and gives their number. Their commands and their waits go on. */
  readonly moveToBackground: (session: string) => Effect.Effect<number>
  readonly requests: Effect.Effect<ReadonlyArray<PromptRequest>>
  /** Closes a request, and wakes the session that made it. */
  readonly answer: (job: Job, answer: Answer) => Effect.Effect<void, ControlError | ToolError>
  /** Sends the user's own keystrokes. A line that the program hides is masked in later output. */
  readonly type: (job: Job, input: string | Uint8Array) => Effect.Effect<void, ControlError>
  /** Emits at once, and then whenever `waiting` or `requests` has changed. */
  readonly changes: Stream.Stream<void>
}

/** What the tools call, to show the user that a call is waiting or that a prompt needs an answer. */
export interface ToolControls extends UserControls {
  /** Lists the call as waiting while this runs. It ends if the user moves the call to the background. */
  readonly untilMoved: (job: Job, foreground: boolean) => Effect.Effect<void, never, AgentSession>
  /** Opens a request, in place of any that the terminal has. */
  readonly ask: (request: PromptRequest) => Effect.Effect<void>
  readonly withdraw: (id: string) => Effect.Effect<void>
}

interface ControlsState {
  readonly waiting: ReadonlyArray<WaitingCall & { readonly moved: Deferred.Deferred<void> }>
  readonly requests: ReadonlyArray<PromptRequest>
}

export const makeUserControls = Effect.fnUntraced(function* (
  states: TerminalStates,
  wake: WakeSession,
): Effect.fn.Return<ToolControls> {
  const state = yield* SubscriptionRef.make<ControlsState>({ waiting: [], requests: [] })
  const change = (part: (state: ControlsState) => Partial<ControlsState>): Effect.Effect<void> =>
    SubscriptionRef.update(state, (before) => ({ ...before, ...part(before) }))
  const waiting = Effect.map(SubscriptionRef.get(state), ({ waiting }) => waiting)
  const requests = Effect.map(SubscriptionRef.get(state), ({ requests }) => requests)
  const withdraw = (id: string): Effect.Effect<void> =>
    change(({ requests }) => ({ requests: requests.filter(({ job }) => job.id !== id) }))

  const answer = Effect.fnUntraced(function* (job: Job, given: Answer) {
    const info = yield* job.info
    const terminal = states.of(info)
    const request = (yield* requests).find((open) => open.job.id === job.id)
    if (request === undefined) return yield* new ToolError({ message: `Nothing is asked of you in ${job.id} now.` })
    yield* withdraw(job.id)
    if (typeof given !== "string") {
      const { line } = given
      yield* (Redacted.isRedacted(line) ? job.answer(line) : job.write(line + (info.pty ? "\r" : "\n"))).pipe(
        Effect.tapError(() => (info.status === "running" ? ask(request) : Effect.void)),
      )
      terminal.typed = { ...terminal.typed, line: "" }
      states.positionOf(info, request.session).searchFrom = info.cursor
    }
    const outcome = given === "declined" ? "declined to answer" : "answered"
    const advice = given === "declined" ? "It is as you left it." : "See terminal_wait."
    const text = messageAbout(info, `The user has ${outcome} terminal ${labelOf(info)}. ${advice}`)
    const description = `You ${outcome} ${labelOf(info)}`
    yield* Effect.ignore(wake({ session: request.session, text, description, resume: true }), { log: "Warn" })
  })

  const ask = (request: PromptRequest): Effect.Effect<void> =>
    change(({ requests }) => ({ requests: [...requests.filter(({ job }) => job.id !== request.job.id), request] }))

  return {
    waiting,
    requests,
    changes: Stream.map(SubscriptionRef.changes(state), () => undefined),
    answer,
    ask,
    withdraw,
    moveToBackground: Effect.fnUntraced(function* (session) {
      const own = (yield* waiting).filter((call) => call.session === session)
      yield* Effect.forEach(own, ({ moved }) => Deferred.succeed(moved, undefined))
      return own.length
    }),
    type: Effect.fnUntraced(function* (job, input) {
      // The model's next line could finish one that the user has begun.
      const terminal = states.of(yield* job.info)
      terminal.typed = { ...terminal.typed, certain: false }
      yield* job.type(input)
    }),
    untilMoved: Effect.fnUntraced(function* (job, foreground) {
      const { id: session } = yield* AgentSession
      const own = { job, session, foreground, moved: yield* Deferred.make<void>() }
      yield* Effect.acquireUseRelease(
        change(({ waiting }) => ({ waiting: [...waiting, own] })),
        () => Deferred.await(own.moved),
        () => change(({ waiting }) => ({ waiting: waiting.filter((other) => other !== own) })),
      )
    }),
  }
})
