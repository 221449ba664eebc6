// Describes jobs to the user. Whatever a process or the model chose goes through `plain` or `oneLine`.
import type { JobRow } from "./remote.ts"

/** Replaces the characters that could steer the user's terminal or reorder what is drawn. Lines stay lines. */
export const plain = (text: string): string =>
  text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu, "\ufffd")

export const oneLine = (text: string): string => plain(text).replace(/\s+/g, " ").trim()

export const labelOf = ({ name, command }: Pick<JobRow, "name" | "command">): string => oneLine(name ?? command)

/** The model chooses a name freely, so the command is shown beside it. */
export const titleOf = ({ name, command }: Pick<JobRow, "name" | "command">): string =>
  oneLine(name === undefined ? command : `${name}: ${command}`)

export const isRunning = ({ status }: JobRow): boolean => status === "running"

/** Whether it ended badly, and not because someone wanted it to end. */
export const hasFailed = ({ status, exitCode = 0, stopReason }: JobRow): boolean =>
  status === "stopped"
    ? stopReason === "timeout" || stopReason === "limit"
    : status !== "running" && (status !== "exited" || exitCode !== 0)

const statusOf = ({ status, exitCode, signal, stopReason, foreground }: JobRow): string =>
  ({
    running: foreground === true ? "in the foreground" : "running",
    exited: exitCode === undefined ? "exited" : `exited with code ${exitCode}`,
    signaled: `killed by ${signal}`,
    stopped: stopReason === "requested" ? "stopped" : `stopped (${stopReason})`,
    failed: "failed",
  })[status]

const sizeOf = (bytes: number): string =>
  bytes < 2 ** 30 ? `${Math.ceil(bytes / 2 ** 20)} MB` : `${(bytes / 2 ** 30).toFixed(1)} GB`

/** Such as "running · :3000 · 48 MB". */
export const stateOf = (row: JobRow): string => {
  const uses = [row.ports?.map((port) => `:${port}`).join(" "), row.memory !== undefined && sizeOf(row.memory)]
  return [statusOf(row), ...(isRunning(row) ? uses : [])].filter(Boolean).join(" · ")
}

export const messageOf = (error: unknown): string => oneLine(String(Object(error).message ?? error))
