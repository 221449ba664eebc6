import { Effect, Schema } from "effect"
import { Session } from "../host.ts"
import { Workbench } from "../Workbench.ts"
import { report, reportOn, screenOf } from "./report.ts"
import { between, define, field, find, Id } from "./tool.ts"

export const terminalRead = define({
  name: "terminal_read",
  description: "Read a terminal's new output, without waiting. Or look back, with the options.",
  input: Schema.Struct({
    id: Id,
    search: field(Schema.NonEmptyString, "Lines that hold this literal text, numbered"),
    tail: field(between(1, 2000), "The last lines"),
    screen: field(Schema.Boolean, "The whole screen of a pty"),
  }),
  handle: Effect.fnUntraced(function* ({ id, search, tail, screen }) {
    const job = yield* find(id)
    const info = yield* job.info
    const place = (yield* Workbench).places.visit(info, (yield* Session).id)
    const now = screen === true ? yield* job.screen : undefined
    if (now?.alternate === true) place.rows = now.lines
    const parts = [
      ...(search === undefined ? [] : [(yield* job.search(search)).matches.map(({ text }) => text).join("\n")]),
      ...(tail === undefined ? [] : [`Last lines:\n${(yield* job.tail(tail)).text}`]),
      ...(now === undefined ? [] : [screenOf(now)]),
    ]
    if (parts.length > 0) return yield* reportOn(job, { info, body: parts.join("\n") })
    const reply = yield* report(job)
    place.sought = place.shown
    return reply
  }),
})
