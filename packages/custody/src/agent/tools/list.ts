import { Duration, Effect, Schema } from "../../effect.ts"
import type { TerminalInfo } from "../../model/listing.ts"
import { AgentSession } from "../host.ts"
import { brief, labelOf, stateOf } from "../describe.ts"
import { ToolContext } from "../ToolContext.ts"
import { canAccess, define, field } from "./tool.ts"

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
const mostListed = 10

/** Describes the terminals of other sessions, so that the model can tell why a port is taken. Listeners come first. */
const describeOthers = (others: ReadonlyArray<TerminalInfo>): ReadonlyArray<string> =>
  others.length === 0
    ? []
    : [
        `Other sessions of this project run ${others.length}, which only they and the user can control:`,
        ...others
          .toSorted((a, b) => Number(portsOf(b) !== "") - Number(portsOf(a) !== ""))
          .slice(0, mostListed)
          .map((info) => `- ${[portsOf(info), brief(info.command)].filter(Boolean).join(": ")}`),
      ]

export const terminalList = define({
  name: "terminal_list",
  onlyReads: true,
  description: "List your and your subagents' terminals, with their ports.",
  input: Schema.Struct({ all: field(Schema.Boolean, `Show more than the last ${mostListed} that ended`) }),
  handle: Effect.fnUntraced(function* ({ all }) {
    const { terminals, states, settings } = yield* ToolContext
    const { id } = yield* AgentSession
    const allTerminals = yield* terminals.list()
    const listed = yield* Effect.filter(allTerminals, canAccess)
    const old = all === true ? [] : listed.filter(({ status }) => status !== "running").slice(0, -mostListed)
    const rows = listed
      .filter((info) => !old.includes(info))
      .map((info) => rowOf(info, states.unreadBytes(info, id), info.owner === id))
    const others = allTerminals.filter(
      (info) => settings.keepsApart !== true && info.status === "running" && !listed.includes(info),
    )
    return {
      text: [rows.join("\n") || "No terminals. Start one with terminal_start.", ...describeOthers(others)].join("\n"),
    }
  }),
})
