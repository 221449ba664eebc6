import { Duration, Effect, Schema } from "../effect.ts"
import { Command, Flag } from "effect/cli"
import { newestOfEachName, survey } from "../remote/viewing.ts"
import { HostedJobInfo } from "../remote/wire/viewerCalls.ts"
import { reporting, warnOf } from "./findJob.ts"
import { json, toggle } from "./flags.ts"
import { print } from "./hostStreams.ts"
import { escapedJson, escapeControls } from "./escape.ts"

const statusOf = ({ status, exitCode, signal }: HostedJobInfo): string =>
  status === "exited" || status === "signaled" ? `${status} ${exitCode ?? signal ?? ""}`.trimEnd() : status

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const

const ageOf = ({ age }: HostedJobInfo): string => {
  const seconds = Duration.toSeconds(age)
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1]
  return `${Math.floor(seconds / length)}${unit}`
}

const columns: Readonly<Record<string, (row: HostedJobInfo) => string>> = {
  ID: ({ id }) => id,
  NAME: ({ name }) => name ?? "-",
  STATUS: statusOf,
  PID: ({ pid }) => `${pid ?? "-"}`,
  AGE: ageOf,
  TTY: ({ pty }) => (pty ? "yes" : "no"),
  PORTS: ({ ports }) => ports?.join(",") || "-",
  HOST: ({ host, hostPid }) => `${host} (${hostPid})`,
  COMMAND: ({ command }) => command,
}

/** One long name does not push every other row's command off the screen. */
const widest = 40

const cut = (line: string, width: number): string =>
  line.length > width ? `${line.slice(0, width - 1).toWellFormed()}…` : line

/** On a terminal the commands are cut to fit, but never to less than this. */
const shortestCommand = 20

const table = (rows: ReadonlyArray<HostedJobInfo>): string => {
  const lines = [
    Object.keys(columns),
    ...rows.map((row) => Object.values(columns).map((cell) => escapeControls(cell(row)))),
  ]
  const widthOf = (at: number): number => lines.reduce((most, cells) => Math.max(most, cells[at]?.length ?? 0), 0)
  const widths = Object.keys(columns).map((_, at) => Math.min(widthOf(at), widest))
  const format = (cells: ReadonlyArray<string>): string => {
    const head = cells.slice(0, -1).reduce((line, cell, at) => `${line}${cell.padEnd(widths[at] ?? 0)}  `, "")
    return head + cut(cells.at(-1) ?? "", Math.max(shortestCommand, (process.stdout.columns || Infinity) - head.length))
  }
  return lines.map(format).join("\n")
}

const all = toggle("all", "Also list the ended jobs whose name a newer job has taken").pipe(Flag.withAlias("a"))

export const ps = Command.make("ps", { all, json }, ({ all, json }) =>
  Effect.gen(function* () {
    const { jobs, problems } = yield* survey()
    const newest = new Set(newestOfEachName(jobs))
    const rows = jobs.filter((job) => all || job.row.status === "running" || newest.has(job)).map(({ row }) => row)
    yield* warnOf(problems)
    yield* print(
      json ? escapedJson(Schema.encodeSync(Schema.toCodecJson(Schema.Array(HostedJobInfo)))(rows)) : table(rows),
    )
  }).pipe(reporting),
).pipe(
  Command.withDescription("List the jobs of the daemon and of every program that shows its own."),
  Command.withShortDescription("List the jobs of other processes"),
)
