import { Effect, Schema } from "../../effect.ts"
import { AgentSession } from "../host.ts"
import { ToolContext } from "../ToolContext.ts"
import { searchLog } from "./searchLog.ts"
import { report, reportOn, screenOf, together } from "./report.ts"
import { between, define, field, findTerminal, Id } from "./tool.ts"

const Line = Schema.Int.check(Schema.isGreaterThanOrEqualTo(1))

export const terminalRead = define({
  name: "terminal_read",
  onlyReads: true,
  description: () => "Read a terminal's new output at once, or look back with the options.",
  input: Schema.Struct({
    id: Id,
    search: field(Schema.NonEmptyString, "Numbered lines that hold this text, or else match it as a regex"),
    context: field(between(0, 200), "Lines around each match (default 2)"),
    fromLine: field(Line, "Read or search from this line"),
    toLine: Schema.optionalKey(Line),
    tail: field(between(1, 2000), "The last lines"),
    screen: field(Schema.Boolean, "The whole screen of a pty"),
  }),
  handle: Effect.fnUntraced(function* ({ id, search, context = 2, tail, screen, ...range }) {
    const job = yield* findTerminal(id)
    const info = yield* job.info
    const { states, settings } = yield* ToolContext
    const position = states.positionOf(info, (yield* AgentSession).id)
    const now = screen === true ? yield* job.screen : undefined
    if (now?.alternate === true) position.rows = now.lines
    const sought = search === undefined ? undefined : { text: search, context }
    const [first, ...rest] = [
      ...((sought ?? range.fromLine ?? range.toLine) === undefined
        ? []
        : [yield* searchLog(job, range, sought, settings.outputBytes)]),
      ...(tail === undefined ? [] : [{ heading: "Last lines:", output: (yield* job.tail(tail)).text }]),
      ...(now === undefined ? [] : [screenOf(now)]),
    ]
    if (first !== undefined) return yield* reportOn(job, { info, ...together(first, ...rest) })
    const reply = yield* report(job)
    position.searchFrom = position.shown
    return reply
  }),
})
