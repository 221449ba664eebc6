import { Duration, Effect, Schema } from "../../effect.ts"
import { asRow, type TerminalInfo } from "../../model/listing.ts"
import { AgentSession } from "../host.ts"
import { brief, labelOf, stateOf } from "../describe.ts"
import { endingFacts, withoutUndefined } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"
import { canAccess, define, field, foregroundCommands } from "./tool.ts"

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
/** How many ended `shell` commands it shows beside those. */
const mostCommands = 3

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
  description: () => "List your terminals and running commands, with their ports.",
  input: Schema.Struct({ all: field(Schema.Boolean, "Show all that have ended") }),
  handle: Effect.fnUntraced(function* ({ all }) {
    const { terminals, states, keptCommands, settings } = yield* ToolContext
    const { id } = yield* AgentSession
    const allTerminals = yield* terminals.list()
    const listed = yield* Effect.filter(allTerminals, canAccess)
    const ended = all === true ? [] : listed.filter(({ status }) => status !== "running")
    const old = [
      ...ended.filter(({ id }) => !keptCommands.includes(id)).slice(0, -mostListed),
      ...ended.filter(({ id }) => keptCommands.includes(id)).slice(0, -mostCommands),
    ]
    const commands = yield* Effect.forEach(yield* foregroundCommands, (job) => Effect.map(job.info, asRow))
    // Now that the model knows their ids, their calls keep them as terminals.
    for (const info of commands) states.of(info)
    const isListed = (info: TerminalInfo): boolean => listed.some(({ id }) => id === info.id)
    const shown = [...listed.filter((info) => !old.includes(info)), ...commands.filter((info) => !isListed(info))]
    const rows = shown.map((info) => rowOf(info, states.unreadBytes(info, id), info.owner === id))
    const others = allTerminals.filter(
      (info) => settings.keepsApart !== true && info.status === "running" && !listed.includes(info),
    )
    return {
      output: [rows.join("\n") || "No terminals. Start one with terminal_start.", ...describeOthers(others)].join("\n"),
      facts: {
        terminals: shown.map((info) =>
          withoutUndefined({
            id: info.id,
            name: info.name,
            ...endingFacts(info),
            ports: info.ports?.length ? info.ports : undefined,
          }),
        ),
      },
    }
  }),
})
