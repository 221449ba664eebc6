import { Duration, Effect, Schema } from "effect"
import type { TerminalInfo } from "../../model/listing.ts"
import { Session } from "../host.ts"
import { brief, labelOf, stateOf } from "../wording.ts"
import { ToolContext } from "../ToolContext.ts"
import { define, field, isWithinReach } from "./tool.ts"

const portsOf = ({ ports = [] }: TerminalInfo): string => (ports.length === 0 ? "" : `port ${ports.join(" ")}`)

const rowOf = (info: TerminalInfo, unread: number, isOwn: boolean): string => {
  const facts = [
    `${Math.round(Duration.toSeconds(info.duration))} s`,
    info.pty && "pty",
    portsOf(info),
    unread > 0 && `${unread} bytes unread`,
    !isOwn && "a subagent's",
  ]
  return `${labelOf(info)} ${stateOf(info)} [${facts.filter(Boolean).join(", ")}]: ${brief(info.command)}`
}

/** How many ended terminals a list shows, and how many of other sessions. */
const few = 10

/** Enough to tell why a port is taken. Those that listen come first. */
const hintOf = (others: ReadonlyArray<TerminalInfo>): ReadonlyArray<string> =>
  others.length === 0
    ? []
    : [
        `Other sessions of this project run ${others.length}, which only they and the user can control:`,
        ...others
          .toSorted((a, b) => Number(portsOf(b) !== "") - Number(portsOf(a) !== ""))
          .slice(0, few)
          .map((info) => `- ${[portsOf(info), brief(info.command)].filter(Boolean).join(": ")}`),
      ]

export const terminalList = define({
  name: "terminal_list",
  onlyReads: true,
  description: "List your and your subagents' terminals, with their ports.",
  input: Schema.Struct({ all: field(Schema.Boolean, `Show more than the last ${few} that ended`) }),
  handle: Effect.fnUntraced(function* ({ all }) {
    const [{ terminals, positions, settings }, { id }] = [yield* ToolContext, yield* Session]
    const everyones = yield* terminals.list()
    const listed = yield* Effect.filter(everyones, isWithinReach)
    const old = all === true ? [] : listed.filter(({ status }) => status !== "running").slice(0, -few)
    const rows = listed
      .filter((info) => !old.includes(info))
      .map((info) => rowOf(info, positions.unread(info, id), info.owner === id))
    const others = everyones.filter(
      (info) => settings.keepsApart !== true && info.status === "running" && !listed.includes(info),
    )
    return { text: [rows.join("\n") || "No terminals. Start one with terminal_start.", ...hintOf(others)].join("\n") }
  }),
})
