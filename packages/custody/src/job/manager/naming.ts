// Names a job's processes for people.
import { showArgv } from "../../command/Command.ts"
import type { Member } from "../../engine/Engine.ts"
import type { Result } from "../../model/Result.ts"
import type { Entry } from "../Entry.ts"

export const nameOf = ({ plan, redact }: Entry, { pid, argv }: Member): Result["survivors"][number] => {
  // The arguments of a subshell in a session are mostly our own script.
  const isSubshell = argv.some((word) => word.includes("__custody_state")) && plan.session !== undefined
  const shown = isSubshell ? [argv[0] ?? "bash", "-c", plan.command] : argv
  return { pid, command: showArgv(shown, redact).slice(0, 500).toWellFormed() }
}

export const listOf = (entry: Entry, members: ReadonlyArray<Member>): string =>
  members
    .slice(0, 10)
    .map((member) => `${member.pid} (${nameOf(entry, member).command})`)
    .join(", ") + (members.length > 10 ? ` and ${members.length - 10} more` : "")
