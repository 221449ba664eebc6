import { Command } from "effect/cli"
import { describeEnding } from "../model/Result.ts"
import { onEachJob, stopFlags } from "./stopping.ts"

const handler = onEachJob(
  ({ host, row }, options) => host.rpc.stop({ id: row.id, options }),
  (info) => `${info.id} ${describeEnding(info)}.`,
)

export const stop = Command.make("stop", stopFlags, handler).pipe(
  Command.withDescription("Stop each job's whole tree, and wait for that. Its owner is told, as of any other ending."),
  Command.withShortDescription("Stop jobs of other processes"),
)
