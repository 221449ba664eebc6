import { Effect, Schema } from "../../effect.ts"
import { AgentSession } from "../host.ts"
import { ToolContext } from "../ToolContext.ts"
import { searchLog } from "./searchLog.ts"
import { report, reportOn, screenOf } from "./report.ts"
import { between, define, field, findTerminal, Id } from "./tool.ts"

const Line = Schema.Int.check(Schema.isGreaterThanOrEqualTo(1))

export const terminalRead = define({
  name: "terminal_read",
  onlyReads: true,
  description: "Read a terminal's new output, without waiting. Or look back, with the options.",
  input: Schema.Struct({
    id: Id,
    search: field(Schema.NonEmptyString, "Lines that hold this literal text, numbered"),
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
    const parts = [
      ...((sought ?? range.fromLine ?? range.toLine) === undefined
        ? []
        : [yield* searchLog(job, range, sought, settings.outputBytes)]),
      ...(tail === undefined ? [] : [`Last lines:\n${(yield* job.tail(tail)).text}`]),
      ...(now === undefined ? [] : [screenOf(now)]),
    ]
    if (parts.length > 0) return yield* reportOn(job, { info, body: parts.join("\n") })
    const reply = yield* report(job)
    position.searchFrom = position.shown
    return reply
  }),
})
