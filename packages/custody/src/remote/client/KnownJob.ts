// What a client knows of one job. All of the job's handles share it, so they agree on its ending when the link has gone.
import { Latch, Struct } from "../../effect.ts"
import { OutputLost } from "../../model/errors.ts"
import { guardResult, isGuarded, unguarded } from "../../model/guarded.ts"
import { asResult, JobInfo, type Result } from "../../model/Result.ts"
import { afterLoss } from "./Listing.ts"

export const outOfReach = (id: string, why: string): OutputLost =>
  new OutputLost({ id, reason: "LinkLost", message: `The output of job ${id} is out of reach. ${why}` })

const infoOf = (result: Result): JobInfo => Struct.pick(unguarded(result), Struct.keys(JobInfo.fields))

/** A result that has none of the job's output. Unless the job has failed, reading its streams will throw. */
const withoutOutput = (info: JobInfo): Result => {
  const unread = info.status === "failed" ? 0 : info.bytes
  return asResult({
    ...info,
    stdout: "",
    stderr: "",
    text: "",
    omittedBytes: info.bytes,
    stdoutOmittedBytes: unread,
    stderrOmittedBytes: unread,
    droppedBytes: 0,
    redacted: 0,
    lossy: false,
    leftovers: [],
    survivors: [],
  })
}

export class KnownJob {
  /** Opens when the job's result has arrived, or its link has gone. */
  readonly settled = Latch.makeUnsafe()
  result: Result | undefined
  private info: JobInfo

  constructor(info: JobInfo) {
    this.info = info
  }

  get hasEnded(): boolean {
    return this.info.status !== "running"
  }

  /** Whether it has an ending that the server reported. */
  get hasOwnEnding(): boolean {
    return this.hasEnded && this.info.error?.reason !== "LinkLost"
  }

  noteInfo(info: JobInfo): void {
    if (info.status !== "running" || !this.hasEnded) this.info = info
  }

  /** A result that is not whole never replaces one that is. */
  noteResult(result: Result, isWhole: boolean): void {
    if (isWhole || this.result === undefined) this.result = result
    if (!this.hasEnded) this.info = infoOf(result)
    this.settled.openUnsafe()
  }

  infoAfterLoss(why: string): JobInfo {
    return afterLoss(this.info, why)
  }

  resultAfterLoss(why: string): Result {
    const result = this.result ?? withoutOutput(this.infoAfterLoss(why))
    const isAsItCame = isGuarded(result) || result.stdoutOmittedBytes + result.stderrOmittedBytes === 0
    return isAsItCame
      ? result
      : guardResult(
          result,
          () => undefined,
          ({ id }) => outOfReach(id, why),
        )
  }
}
