// Every command of every tool goes through `shell`, as a check that runs nothing. Where another plugin does not let a
// check come through, `shell` is left to that plugin, and the other tools refuse.
import { Effect, Semaphore } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeError, OpenCodeResult, ShellInput } from "../host.ts"
import { type Project, type ShellGate, tellUser } from "../Project.ts"
import { type ApprovedInvocation, dryRun, isDenied } from "./dryRun.ts"
import { harmlessCall } from "./probe.ts"
import { arrivalOf, check, throughHooks, throughWrappers } from "./routes.ts"

const replaced = "Another plugin has replaced the shell tool."
const opaque = "A plugin hides what shell runs, or how that fails. List effect-custody before it in plugins."

/** Whether a route reaches the host's own tool, or else why not. One that only refuses the probe is a guard, and does. */
type Probe = (call: OpenCodeCall) => Effect.Effect<string | undefined>

/** An interrupted attempt is made again by the next call. */
const once = (probe: Probe): Probe => {
  const lock = Semaphore.makeUnsafe(1)
  let known: { readonly why: string | undefined } | undefined
  return (call) =>
    Effect.gen(function* () {
      return (known ??= { why: yield* probe(call) }).why
    }).pipe(lock.withPermits(1))
}

/** For a route that may end at the built-in tool, where nothing but its error tells whether a command was allowed. */
const probeInner = (host: OpenCode, execute: Execute<ShellInput>): Probe =>
  Effect.fnUntraced(function* (given) {
    const { command, call, isIn } = yield* harmlessCall(host, given)
    const { approved, reached, result } = yield* dryRun(host, execute, { command }, call, isIn)
    // A plugin that first runs a command of its own would otherwise have that one taken for the model's.
    if (approved !== undefined) return isIn(approved.command) ? undefined : opaque
    if (reached.length === 0) return result._tag === "Success" ? replaced : undefined
    return result._tag === "Failure" && isDenied(result.failure) ? undefined : opaque
  }, Effect.scoped)

const probeOuter = (host: OpenCode, project: Project, route: Execute<ShellInput>): Probe =>
  Effect.fnUntraced(function* (given) {
    const { command, call } = yield* harmlessCall(host, given)
    const { reached, result } = yield* check(host, project, route, { command }, call)
    return reached.length === 0 && result._tag === "Success" ? replaced : undefined
  }, Effect.scoped)

const textOf = ({ content = "" }: OpenCodeResult): string =>
  typeof content === "string" ? content : content.map(({ text }) => text).join("\n")

/** `inner` is the shortest route to the built-in tool. */
const gateOn = (host: OpenCode, project: Project, inner: Execute<ShellInput>, whyOff: Probe): ShellGate => {
  const route = throughHooks(project)
  const whyUnreachable = once(probeOuter(host, project, route))
  const refuse = (call: OpenCodeCall, why: string, more: string = ""): Effect.Effect<never, OpenCodeError> =>
    Effect.andThen(
      tellUser(host, project, call.sessionID, `effect-custody refuses to start or type a command. ${why}`),
      new ToolError({
        message: `${why} So this command cannot be checked, and this tool refuses it. Use shell.${more}`,
      }),
    )

  return {
    whyOff,
    approve: Effect.fnUntraced(function* (input, call) {
      const why = (yield* whyOff(call)) ?? (yield* whyUnreachable(call))
      if (why !== undefined) return yield* refuse(call, why)
      // The host refuses a field that is `undefined`.
      const asSent: ShellInput = JSON.parse(JSON.stringify(input))
      const { approved, result } = yield* check(host, project, route, asSent, call)
      const [first, second] = approved
      if (second !== undefined) return yield* refuse(call, "Another plugin makes several commands of one.")
      if (first !== undefined) return first
      const answer = textOf(yield* Effect.fromResult(result))
      return yield* refuse(
        call,
        "Another plugin has answered for shell.",
        ` It may have run the command, and said:\n${answer}`,
      )
    }),
    environment: Effect.fnUntraced(function* (given) {
      const { command, call, isIn } = yield* harmlessCall(host, given)
      return (yield* dryRun(host, inner, { command }, call, isIn)).reached[0]?.env
    }, Effect.scoped),
  }
}

/** The gate of a project in which our plugin is not loaded. */
export const makeBareGate = (host: OpenCode, project: Project): ShellGate =>
  gateOn(host, project, throughWrappers(host), probeInner(host, throughWrappers(host)))

export interface OwnShell {
  readonly gate: ShellGate
  /** Takes the place of `original`. */
  readonly execute: Execute<ShellInput>
}

/** `original` is the built-in tool, with what earlier plugins have made of it. */
export const makeOwnShell = (
  host: OpenCode,
  project: Project,
  original: Execute<ShellInput>,
  inCustody: (input: ShellInput, call: OpenCodeCall, approved: ApprovedInvocation) => ReturnType<Execute<ShellInput>>,
): OwnShell => {
  const whyOffBefore = once(probeInner(host, original))
  const whyOffAfter = once(probeOuter(host, project, throughWrappers(host)))
  const whyOff = Effect.fnUntraced(function* (call: OpenCodeCall) {
    const why = (yield* whyOffBefore(call)) ?? (yield* whyOffAfter(call))
    if (why !== undefined) yield* tellUser(host, project, call.sessionID, `effect-custody is off. ${why}`)
    return why
  })
  const execute = Effect.fnUntraced(function* (input: ShellInput, call: OpenCodeCall) {
    const arrival = yield* arrivalOf(project, call)
    if (arrival !== undefined) return yield* arrival(original)(input, call)
    // Another plugin's `shell` may be a sandbox, and must not be bypassed.
    if ((yield* whyOffBefore(call)) !== undefined) return yield* original(input, call)
    const { approved, result } = yield* dryRun(host, original, input, call)
    return yield* approved === undefined ? Effect.fromResult(result) : inCustody(input, call, approved)
  })
  return { gate: gateOn(host, project, original, whyOff), execute }
}
