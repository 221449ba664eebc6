import { Effect, Schema } from "../../effect.ts"
import { Capture, type Scenario } from "../../capture/index.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { AgentSession, type AllowedCommand, type InputRequest, Permission } from "../host.ts"
import { asTerminalInput, describeKeystrokes, linesTyped, nothingTyped } from "../typing.ts"
import { brief, stateOf } from "../describe.ts"
import { endingFacts, type Reply } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"
import { allow } from "./start.ts"
import { between, define, field, Keys } from "./tool.ts"

const defaultTimeout = 10_000

const screenSize = { cols: between(1, 500), rows: between(1, 200) }

const CaptureStep = Schema.Struct({
  after: field(Schema.NonEmptyString, "First wait for this literal text"),
  quiet: field(between(1, 60_000), "First wait for this many ms of silence"),
  snapshot: field(Schema.Boolean, "Then show the screen, before acting"),
  text: field(Schema.String, "Type this, then the keys; \\n is Enter"),
  keys: Schema.optionalKey(Keys),
  resize: Schema.optionalKey(Schema.Struct(screenSize)),
  signal: Schema.optionalKey(Schema.Literals(["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL"])),
  stop: field(Schema.Boolean, "End the capture here"),
})
type CaptureStep = typeof CaptureStep.Type

type CaptureEvent = NonNullable<Scenario["events"]>[number]

/** A scenario's event has one action, and a step may have several. They happen in the order of its fields. */
const eventsOf = (
  { after, quiet, snapshot, text, keys, resize, signal, stop }: CaptureStep,
  index: number,
): Array<CaptureEvent> => [
  ...(after === undefined ? [] : [{ after: { text: after } }]),
  ...(quiet === undefined ? [] : [{ after: { quietMs: quiet } }]),
  ...(snapshot === true ? [{ marker: `${index + 1}` }] : []),
  ...(text ? [{ input: asTerminalInput(text) }] : []),
  ...(keys?.length ? [{ keys }] : []),
  ...(resize === undefined ? [] : [{ resize }]),
  ...(signal === undefined ? [] : [{ signal }]),
  ...(stop === true ? [{ stop }] : []),
]

const isForLoader = ([name]: readonly [string, string]): boolean => /^(?:LD_|DYLD_|GCONV_PATH$)/.test(name)

/**
 * A scenario may not set the loader's variables, such as `LD_PRELOAD`. Here they come from the session and not from the
 * model, so the command is run through `/usr/bin/env`, which sets them.
 */
const programOf = (launch: AllowedCommand): Pick<Scenario, "executable" | "args" | "env" | "inheritEnv"> => {
  const { env = {}, inheritEnv = [...Object.keys(process.env), "LANG", "LC_ALL", "LC_CTYPE"], command } = launch
  const [shell, ...flags] = launch.shell
  const variables = Object.entries(env)
  const assignments = variables.filter(isForLoader).map((variable) => variable.join("="))
  const args = [...flags, command]
  return {
    ...(assignments.length === 0
      ? { executable: shell, args }
      : { executable: "/usr/bin/env", args: [...assignments, shell, ...args] }),
    env: Object.fromEntries(variables.filter((variable) => !isForLoader(variable))),
    inheritEnv,
  }
}

/** Joins all that the steps type, so that the host can check it once before anything runs. */
const inputOf = (steps: ReadonlyArray<CaptureStep>): Pick<InputRequest, "shown" | "lines" | "certain"> => {
  const lines = new Set<string>()
  let typed = nothingTyped
  let certain = true
  let shown = ""
  for (const step of steps) {
    const reading = linesTyped(typed, step, true)
    for (const line of reading.lines) lines.add(line)
    certain &&= reading.certain
    shown += describeKeystrokes(nothingTyped, step)
    // A signal, like Ctrl+C, may or may not discard an unfinished line.
    typed =
      step.signal !== undefined && reading.after.line !== "" ? { ...reading.after, certain: false } : reading.after
  }
  return { shown, lines: [...lines], certain }
}

const describe = Effect.fnUntraced(function* (
  capture: Capture,
  stepOfEvent: ReadonlyArray<number>,
): Effect.fn.Return<Reply, InvalidOptions> {
  const { limit, unreached, warnings, frames, screen } = capture
  const missed = stepOfEvent[unreached[0] ?? -1]
  const ending =
    limit === undefined
      ? `The program ${stateOf(capture)}.`
      : limit === "duration"
        ? "The program was stopped at the timeout. A step with stop ends a capture sooner."
        : "The program was stopped for writing too much."
  const snapshots = yield* Effect.forEach(
    frames.filter((frame) => frame.type === "marker"),
    ({ at, label }) => Effect.map(Capture.screenAt(capture, at), ({ text }) => `Screen at step ${label}:\n${text}`),
  )
  const scrolled = screen.scrollback.length > 0 ? `, below ${screen.scrollback.length} lines that scrolled off` : ""
  return {
    heading: [ending, ...(missed === undefined ? [] : [`It did not get past step ${missed}.`]), ...warnings].join(" "),
    output: [...snapshots, `Final screen${scrolled}:\n${screen.text}`].join("\n"),
    facts: endingFacts(capture),
  }
})

export const ptyCapture = define({
  name: "pty_capture",
  description: () =>
    "Test a prompt or a TUI in one call: run a shell command on a real terminal with scripted input, " +
    "and return its screens. Nothing stays running.",
  input: Schema.Struct({
    command: Schema.String,
    workdir: Schema.optionalKey(Schema.String),
    size: field(Schema.Struct(screenSize), "80 by 24 by default"),
    steps: Schema.optionalKey(Schema.Array(CaptureStep).check(Schema.isMaxLength(200))),
    timeout: field(between(1, 600_000), `Stop it after this many ms (default ${defaultTimeout})`),
  }),
  handle: Effect.fnUntraced(function* ({ command, workdir, size, steps = [], timeout = defaultTimeout }) {
    const { approving, settings } = yield* ToolContext
    const permission = yield* Permission
    const { id: owner } = yield* AgentSession
    const launch = yield* allow({ command, workdir, timeout })
    const input = { ...inputOf(steps), cwd: launch.cwd, program: brief(command), terminal: undefined, trusted: false }
    if (input.shown !== "") yield* permission.input(input)

    const events = steps.map(eventsOf)
    const durationMs = Math.min(launch.timeout || timeout, settings.longestCall ?? Infinity)
    const scenario: Scenario = {
      ...programOf(launch),
      cwd: launch.cwd,
      ...size,
      secrets: launch.secrets,
      events: events.flat(),
      limits: { durationMs, idleMs: durationMs },
    }
    const capture = yield* (yield* approving([scenario.executable])).capture(scenario, { owner })
    const stepOfEvent = events.flatMap((own, index) => own.map(() => index + 1))
    return yield* describe(capture, stepOfEvent)
  }),
})
