// A reference to a job at the far end, with the last that was heard of it.
import { Effect } from "effect"
import type { JobInfo, Result } from "../../model/Result.ts"
import type { JobRef } from "../../job/Backend.ts"
import type { Lease } from "./Lease.ts"
import type { Link } from "./Link.ts"
import { asLost } from "./Listing.ts"

/** The far end keeps a job readable for as long as its handle exists here. */
const handles = new FinalizationRegistry(({ link, number }: Pick<FarJob, "link" | "number">) =>
  link.tell((rpc) => rpc.forget({ job: number })),
)

export class FarJob implements JobRef {
  readonly id: string
  readonly pid: number
  readonly link: Link
  readonly number: number
  /** The caller's lease, if this reference came from `start`. */
  readonly claim: Lease | undefined
  private known: JobInfo
  /** Kept, so that an ending which has been seen stays the same after the link has gone. */
  private result: Result | undefined

  constructor(link: Link, number: number, { pid, info }: { pid: number; info: JobInfo }, claim?: Lease) {
    this.id = info.id
    this.pid = pid
    this.link = link
    this.number = number
    this.claim = claim
    this.known = info
    if (claim?.plan.givesJob ?? true) handles.register(this, { link, number })
  }

  static of(job: JobRef): FarJob {
    if (job instanceof FarJob) return job
    throw new TypeError(`Job ${job.id} is not one of this layer's.`)
  }

  readonly noteInfo = (info: JobInfo): JobInfo => {
    if (info.status !== "running" || this.known.status === "running") this.known = info
    return info
  }

  readonly noteResult = (result: Result): Result => {
    this.claim?.noteEnd(result.leftovers.some(({ action }) => action === "adopt"))
    return (this.result = result)
  }

  readonly lostInfo = (message: string): Effect.Effect<JobInfo> =>
    Effect.succeed(this.known.status === "running" ? (this.result ?? asLost(this.known, message)) : this.known)

  readonly lostResult = (message: string): Effect.Effect<Result> =>
    Effect.succeed(this.result ?? resultOf(asLost(this.known, message)))
}

/** A result that has none of the job's output, and says so. */
const resultOf = (info: JobInfo): Result => ({
  ...info,
  stdout: "",
  stderr: "",
  text: "",
  omittedBytes: info.bytes,
  stdoutOmittedBytes: 0,
  stderrOmittedBytes: 0,
  droppedBytes: 0,
  redacted: 0,
  lossy: false,
  leftovers: [],
  survivors: [],
})
