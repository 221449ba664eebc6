// A session holds no process. It holds a shell's state, gives that to each command, and takes over what the command changes.
import { Context, Effect, Semaphore } from "../../effect.ts"
import { resolveFromHost } from "../../command/environment.ts"
import { type Defaults, withDefaults } from "../../command/planFor.ts"
import { asText, noSession, type Overrides, placeOf, planInSession } from "../../command/session/planInSession.ts"
import { type Given, initialState, type State, withChanges } from "../../command/session/State.ts"
import { Refused, type StartError } from "../../model/errors.ts"
import { pathOf } from "../../model/options.ts"
import type { Plan } from "../../model/Plan.ts"
import { describeEnding, type Result } from "../../model/Result.ts"
import { firstCommand, needs, noFolder, parseReport } from "../../model/session.ts"
import type { Backend, JobRef } from "../Backend.ts"
import { outcomeOf, type Runner } from "./Runner.ts"
import { secretsOf } from "./sharedSecrets.ts"
import { startPlanned } from "./start.ts"

/** All that the views of one session share. */
interface Shared {
  readonly turn: Semaphore.Semaphore
  state: State
  /** Those of the commands that have changed the state, which may now hold them. */
  secrets: ReadonlyArray<string>
  /** The folder in which it began. */
  home: string | undefined
  /** Set once a command has ended whose changes could not be fetched. The next might count on its `cd`. */
  lost?: Refused
}

export interface SessionRunner extends Runner {
  readonly shared: Shared
  readonly overrides: Overrides
  readonly with: (...args: Parameters<Runner["with"]>) => SessionRunner
}

export const folderOf = ({ shared, overrides }: SessionRunner): string =>
  asText(placeOf(shared.state, overrides.cwds).folder ?? "")

/** The sessions whose turn a fiber has. A command's callbacks and its `stdin` run within its turn, and may use the session. */
const TurnsHeld = Context.Reference<ReadonlyArray<Shared>>("effect-custody/TurnsHeld", { defaultValue: () => [] })

const isSame = (a: State, b: State): boolean =>
  (["folder", "args", "aliases", "functions"] as const).every((part) => a[part] === b[part]) &&
  [...b.variables].every(([name, declaration]) => a.variables.get(name) === declaration)

const takeOver = Effect.fnUntraced(function* (shared: Shared, job: JobRef, plan: Plan, given: Given, result: Result) {
  if (result.status !== "exited") return
  const asked = plan.session?.changesState === true || result.exitCode === 126
  const report = asked ? parseReport(yield* job.call("sessionReport")) : undefined
  const before = shared.state
  if (report === noFolder && !given.hasOwnFolder && shared.home !== undefined) {
    shared.state = { ...before, folder: shared.home }
    yield* Effect.logWarning(`The folder of a session has gone, so it is back in the one in which it began.`)
  } else if (report !== undefined && report !== noFolder) shared.state = withChanges(before, given, report)
  if (!isSame(before, shared.state)) shared.secrets = [...new Set([...shared.secrets, ...(secretsOf.get(job) ?? [])])]
  shared.state = { ...shared.state, status: result.exitCode }
})

const sessionRunner = (
  backend: Backend,
  defaults: Runner["defaults"],
  shared: Shared,
  overrides: Overrides,
): SessionRunner => ({
  backend,
  defaults,
  shared,
  overrides,
  start: Effect.fnUntraced(function* (use, command, options) {
    if (shared.lost !== undefined) return yield* shared.lost
    const base = yield* defaults
    const withSecrets: Defaults = { ...base, secrets: yield* base.secrets.including(shared.secrets) }
    const { given, ...planned } = yield* planInSession(
      withSecrets,
      { state: shared.state, overrides },
      use,
      command,
      options,
    )
    const { plan } = planned
    // The folder in which the session began may have gone. Without a wrap, bash can as well start where it is to run.
    const isWrapped = base.backendWraps === true || (options?.wrap ?? base.options.wrap) !== undefined
    const cwd = isWrapped ? undefined : plan.session?.folder
    const job = yield* Effect.catchIf(
      startPlanned(backend, planned, use),
      (error) => error._tag === "SpawnError" && error.reason === "BadCwd" && cwd !== undefined && cwd !== plan.spec.cwd,
      () =>
        startPlanned(
          backend,
          { ...planned, plan: { ...plan, spec: { ...plan.spec, cwd: cwd ?? plan.spec.cwd } } },
          use,
        ),
    )
    const outcome = Effect.tap(outcomeOf(job), (result) =>
      Effect.catch(takeOver(shared, job, plan, given, result), (error) => {
        const message = `The session has lost what job ${job.id} changed, so open a new one. ${error.message}`
        shared.lost = new Refused({ reason: "LinkLost", message })
        return Effect.logWarning(message)
      }),
    )
    return { job, outcome }
  }),
  inTurn: (effect, isWholeCommand) =>
    Effect.flatMap(TurnsHeld, (held) => {
      if (held.includes(shared)) return effect
      return shared.turn.withPermit(
        isWholeCommand ? Effect.provideService(effect, TurnsHeld, [...held, shared]) : effect,
      )
    }),
  with: (options) => {
    const { cwd, env = {} } = options ?? {}
    const checked = Effect.flatMap(defaults, (before) =>
      Effect.map(withDefaults(before, options), (after) => ({
        ...after,
        options: { ...after.options, cwd: before.options.cwd },
      })),
    )
    return sessionRunner(backend, checked, shared, {
      cwds: cwd === undefined ? overrides.cwds : [...overrides.cwds, cwd],
      variables: [...overrides.variables, ...Object.keys(env ?? {})],
    })
  },
})

/** What a new session begins with. The defaults of a copy are its first state, and do not go over each command's. */
const beginning = Effect.fnUntraced(function* (
  parent: Runner | SessionRunner,
): Effect.fn.Return<Pick<Shared, "state" | "secrets"> & { readonly cwd: string }, StartError> {
  const cwd = yield* resolveFromHost(pathOf((yield* parent.defaults).options.cwd))
  if (!("shared" in parent)) return { state: initialState, secrets: [], cwd }
  const { state, secrets, lost } = yield* parent.inTurn(
    Effect.sync(() => ({ ...parent.shared })),
    false,
  )
  if (lost !== undefined) return yield* lost
  const { folder, chosen = cwd } = placeOf(state, parent.overrides.cwds)
  const variables = new Map([...state.variables].filter(([name]) => !parent.overrides.variables.includes(name)))
  return { state: { ...state, folder, variables }, secrets, cwd: chosen }
})

/** None of the session's defaults shows its first command to anybody. */
const unseen = {
  stdio: "pipe",
  stderr: "separate",
  pty: false,
  echo: false,
  log: false,
  onLine() {},
  onOutput() {},
} as const

/** Its first command shows that this bash, inside this wrap, can carry a state. */
export const openSession = Effect.fnUntraced(function* (parent: Runner): Effect.fn.Return<SessionRunner, StartError> {
  const { cwd, ...begun } = yield* beginning(parent)
  const defaults = Effect.map(parent.defaults, (defaults) => ({ ...defaults, options: { ...defaults.options, cwd } }))
  const shared: Shared = { ...begun, turn: Semaphore.makeUnsafe(1), home: undefined }
  const session = sessionRunner(parent.backend, defaults, shared, { cwds: [], variables: [] })
  const first = session.start({ kind: "shell", gives: "result" }, firstCommand, unseen)
  const { result, hasOpened } = yield* Effect.gen(function* () {
    const { job, outcome } = yield* first
    const result = yield* Effect.catchTag(outcome, "StopFailed", ({ message }) => noSession(message))
    shared.home = shared.state.folder
    const hasOpened = result.exitCode === 0 && shared.home !== undefined
    // If the link has gone, this fails with `LinkLost`, and bash is not blamed. A server forgets the job with this scope.
    if (!hasOpened) yield* job.call("sessionReport")
    return { result, hasOpened }
  }).pipe(Effect.scoped)
  if (hasOpened) return session
  const why = result.text.trim().slice(-500) || (result.status === "exited" ? needs : `It ${describeEnding(result)}.`)
  return yield* noSession(`The first command of the session has failed. ${why}`)
})
