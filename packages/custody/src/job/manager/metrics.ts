import { Effect, Metric } from "../../effect.ts"
import type { JobInfo } from "../../model/Result.ts"

const running = Metric.gauge("custody_jobs_running", { description: "Jobs that have not ended" })
const endings = Metric.frequency("custody_jobs_ended", { description: "Ended jobs, by status" })
const duration = Metric.timer("custody_job_duration", { description: "How long ended jobs ran" })
const output = Metric.counter("custody_output_bytes", { description: "Bytes that ended jobs wrote", incremental: true })

export const countStart: Effect.Effect<void> = Metric.modify(running, 1)

export const countEnd = (info: JobInfo): Effect.Effect<void> =>
  Effect.contextWith((context) => {
    running.modifyUnsafe(-1, context)
    endings.updateUnsafe(info.status, context)
    duration.updateUnsafe(info.duration, context)
    output.updateUnsafe(info.bytes, context)
    return Effect.void
  })
