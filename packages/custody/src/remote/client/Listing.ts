// The client's copy of its listed jobs, from which come `snapshot` and `events`. The server sends each change.
import { eventOf, Events } from "../../job/registry/Events.ts"
import { Notices } from "../../job/registry/Notices.ts"
import type { JobEvent, OwnerFilter } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"

/** A job whose link is lost keeps the ending that was known. One without an ending has failed, with `LinkLost`. */
export const afterLoss = (info: JobInfo, message: string): JobInfo =>
  info.status === "running" ? { ...info, status: "failed", error: { reason: "LinkLost", message } } : info

/** No more lost jobs than this are remembered. */
const mostLost = 1000

export class Listing {
  readonly events: Events = new Events(() => this.snapshot({}))
  /** The notices of the jobs that were lost with a link. The server has the notices of all others. */
  readonly notices = new Notices()
  private readonly infos = new Map<string, JobInfo>()
  /** The jobs that were listed when a link was lost, and have not been found again. */
  private readonly lostIds = new Set<string>()

  snapshot({ owner }: OwnerFilter): ReadonlyArray<JobInfo> {
    return [...this.infos.values()].filter((info) => owner === undefined || info.owner === owner)
  }

  lost(filter: OwnerFilter): ReadonlyArray<JobInfo> {
    return this.snapshot(filter).filter(({ id }) => this.lostIds.has(id))
  }

  apply(event: JobEvent): void {
    const { _tag, info } = event
    this.notices.remove(info.id)
    this.lostIds.delete(info.id)
    if (_tag === "Removed") this.infos.delete(info.id)
    else this.infos.set(info.id, info)
    this.events.publish(event)
  }

  /** Takes the server's whole list, and publishes how that differs. */
  replace(listed: ReadonlyArray<JobInfo>): void {
    const kept = new Set([...listed, ...this.lost({}).slice(-mostLost)].map(({ id }) => id))
    for (const info of this.snapshot({})) if (!kept.has(info.id)) this.apply({ _tag: "Removed", info })
    for (const info of listed) {
      const known = this.infos.get(info.id)
      this.lostIds.delete(info.id)
      if (known?.status !== info.status || known.error?.reason !== info.error?.reason) this.apply(eventOf(info))
      else if (known.detached !== info.detached) this.apply({ _tag: "Detached", info })
    }
  }

  lose(message: string): void {
    for (const running of this.snapshot({}).filter(({ status }) => status === "running")) {
      const info = afterLoss(running, message)
      this.apply({ _tag: "Ended", info })
      this.notices.post(info, { info, tail: "" })
    }
    for (const id of this.infos.keys()) this.lostIds.add(id)
  }

  close(): void {
    this.notices.close()
    this.events.close()
  }
}
