import { Effect } from "effect"
import type { JobInfo } from "../model/Result.ts"

/** Puts what is known of a job on the current span. */
export const annotateSpan = ({ id, command, pid, status, exitCode, stopReason }: JobInfo): Effect.Effect<void> =>
  Effect.annotateCurrentSpan({
    "custody.job.id": id,
    "custody.job.status": status,
    "process.command_line": command.slice(0, 1000),
    ...(pid !== undefined && { "process.pid": pid }),
    ...(exitCode !== undefined && { "process.exit.code": exitCode }),
    ...(stopReason !== undefined && { "custody.job.stop_reason": stopReason }),
  })
