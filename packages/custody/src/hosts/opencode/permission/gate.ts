// Every command of every tool goes through `shell`, as a check that runs nothing. Where another plugin does not let a
// check come through, `shell` is left to that plugin, and the other tools refuse.
import { Effect, Predicate } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeError, OpenCodeResult, ShellInput } from "../host.ts"
import { instanceOf, type Project, type ShellGate, tellUser } from "../Project.ts"
import { type ApprovedInvocation, dryRun } from "./dryRun.ts"
import { harmlessCall, type Probe, probeInner, probeOuter, remembering, type Verdict } from "./probe.ts"
import { arrivalOf, check, isCheck, obscured, rememberHostTools, throughHooks, throughWrappers } from "./routes.ts"

const reasons: Readonly<Record<Exclude<Verdict, "open">, string>> = {
  replaced: "Another plugin has replaced the shell tool.",
  obscured,
  refused:
    "Another plugin refuses the command echo effect-custody-probe-…, which tells whether it has replaced the shell tool.",
  blocked: "Another plugin has held up a call of shell for 10 seconds. It must let one tool call another.",
}

/** Gives the reason of the first probe that does not get through, unless its verdict is `tolerated`. */
const whyClosed = Effect.fnUntraced(function* (
  probes: ReadonlyArray<Probe>,
  call: OpenCodeCall,
  tolerated: ReadonlyArray<Verdict>,
): Effect.fn.Return<string | undefined> {
  for (const probe of probes) {
    const verdict = yield* probe(call)
    if (verdict !== "open" && !tolerated.includes(verdict)) return reasons[verdict]
  }
  return undefined
})

const textOf = ({ content = "" }: OpenCodeResult): string =>
  typeof content === "string" ? content : content.map(({ text }) => text).join("\n")

const tellOff = (host: OpenCode, project: Project, { sessionID }: OpenCodeCall, why: string): Effect.Effect<void> =>
  tellUser(host, project, sessionID, `effect-custody is off. ${why}`)

/** `inner` is the shortest route to the built-in tool. The `probes` cover every plugin that has changed the tool. */
const gateOn = (
  host: OpenCode,
  project: Project,
  inner: Execute<ShellInput>,
  probes: ReadonlyArray<Probe>,
): ShellGate => {
  const route = throughHooks(host)
  // A plugin can hold up a call from within another call, and let one through from before it.
  const fromHook = remembering(probeOuter(host, project, route))
  const fromTool = remembering(probeOuter(host, project, route))
  /** A replaced tool would run a command inside its own guard, but outside the wraps. */
  const unlessWrapped = (...verdicts: ReadonlyArray<Verdict>): ReadonlyArray<Verdict> =>
    project.wraps.length === 0 ? verdicts : []
  const refuse = (call: OpenCodeCall, why: string, more: string = ""): Effect.Effect<never, OpenCodeError> =>
    Effect.andThen(
      tellUser(host, project, call.sessionID, `effect-custody refuses to start or type a command. ${why}`),
      new ToolError({
        message: `${why} So this command cannot be checked, and this tool refuses it. Use shell.${more}`,
      }),
    )

  const approve = Effect.fnUntraced(function* (input: ShellInput, call: OpenCodeCall) {
    const why = yield* whyClosed([...probes, fromTool], call, unlessWrapped("refused"))
    if (why !== undefined) return yield* refuse(call, why)
    // The host refuses a field that is `undefined`.
    const asSent: ShellInput = JSON.parse(JSON.stringify(input))
    const { approved, isObscured, result } = yield* check(host, project, route, asSent, call)
    const [first, second] = approved
    if (isObscured) return yield* refuse(call, obscured)
    if (second !== undefined) return yield* refuse(call, "Another plugin makes several commands of one.")
    if (first !== undefined) return first
    const answer = textOf(yield* Effect.fromResult(result))
    return yield* refuse(
      call,
      "Another plugin has answered for shell.",
      ` It may have run the command, and said:\n${answer}`,
    )
  })

  return {
    approve,
    whyOff: Effect.fnUntraced(function* ({ tool, input, ...event }) {
      yield* rememberHostTools(host)
      // An earlier hook may have sent a call of `shell` to another tool.
      const mayBeShell =
        tool === "shell" || (Predicate.hasProperty(input, "command") && !/^(?:terminal|pty)_/.test(tool))
      if (!mayBeShell || (yield* isCheck(event))) return undefined
      const call = { ...event, progress: () => Effect.void }
      const all = instanceOf(host).hostTools === undefined ? probes : [...probes, fromHook]
      const why = yield* whyClosed(all, call, unlessWrapped("refused", "blocked"))
      if (why !== undefined) yield* tellOff(host, project, call, why)
      return why
    }),
    environment: Effect.fnUntraced(function* (given) {
      // The caller is then itself a part of `shell`, and would be called without end.
      if (yield* isCheck(given)) return undefined
      const { command, call, isIn } = yield* harmlessCall(host, given)
      return (yield* dryRun(host, inner, { command }, call, isIn)).reached[0]?.env
    }, Effect.scoped),
  }
}

/** The gate of a project in which our plugin is not loaded. */
export const makeBareGate = (host: OpenCode, project: Project): ShellGate =>
  gateOn(host, project, throughWrappers(host), [probeInner(host, throughWrappers(host))])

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
  const earlier = remembering(probeInner(host, original))
  const later = remembering(probeOuter(host, project, throughWrappers(host)))
  /** Another plugin's `shell` may be a sandbox, and must not be bypassed. Nor may a wrap. */
  const leaveToOthers = (input: ShellInput, call: OpenCodeCall, why: string): ReturnType<Execute<ShellInput>> =>
    Effect.flatMap(tellOff(host, project, call, why), () =>
      project.wraps.length === 0
        ? original(input, call)
        : new ToolError({ message: `A sandbox should go around this command, and cannot. ${why}` }),
    )
  const execute = Effect.fnUntraced(function* (input: ShellInput, call: OpenCodeCall) {
    const arrival = yield* arrivalOf(project, call)
    if (arrival !== undefined) return yield* arrival(host, original)(input, call)
    // A wrapper on the Promise API can pass a check on after that has been interrupted.
    if (yield* isCheck(call)) return yield* new ToolError({ message: "The check of this command is over." })
    const why = yield* whyClosed([earlier], call, ["refused", "blocked"])
    if (why !== undefined) return yield* leaveToOthers(input, call, why)
    const { approved, isObscured, result } = yield* dryRun(host, original, input, call)
    if (isObscured) return yield* leaveToOthers(input, call, obscured)
    return yield* approved === undefined ? Effect.fromResult(result) : inCustody(input, call, approved)
  })
  return { gate: gateOn(host, project, original, [earlier, later]), execute }
}
