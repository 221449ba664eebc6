import { Command } from "effect/cli"
import { describeEnding } from "../model/Result.ts"
import { onEachJob, stopFlags } from "./stopping.ts"

const handler = onEachJob(
  ({ host, row }, options) => host.rpc.restart({ id: row.id, options }),
  (info, { row }) => `${row.name ?? row.id} was restarted as ${info.id}, which ${describeEnding(info)}.`,
)

export const restart = Command.make("restart", stopFlags, handler).pipe(
  Command.withDescription("Stop each job, start its command again for the same owner, and wait until that is ready."),
  Command.withShortDescription("Restart jobs of other processes"),
)
