// The client's copy of its listed jobs, from which come `snapshot` and `events`. The server sends each change.
import type { Stream } from "effect"
import type { JobEvent, Notice, NoticeFilter, OwnerFilter } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"
import type { Events } from "../../job/registry/Events.ts"

/** Marks a job as `failed` with `LinkLost`, since its real ending cannot be known. */
export const asLost = (info: JobInfo, message: string): JobInfo => {
  const { exitCode: _code, signal: _signal, stopReason: _reason, raw: _raw, ...rest } = info
  return { ...rest, status: "failed", error: { reason: "LinkLost", message } }
}

const eventOf = (info: JobInfo): JobEvent => ({ _tag: info.status === "running" ? "Started" : "Ended", info })

/** No more lost jobs than this are remembered. */
const mostLost = 1000

export class Listing {
  readonly events: Stream.Stream<JobEvent>
  private readonly infos = new Map<string, JobInfo>()
  /** The jobs that went with a link and have not been found again, each with the subscribers that have acknowledged it. */
  private readonly lostJobs = new Map<string, Set<string | undefined>>()
  private readonly changes: Events

  constructor(changes: Events) {
    this.changes = changes
    this.events = changes.after(() => this.snapshot({}).map(eventOf))
  }

  snapshot({ owner }: OwnerFilter): ReadonlyArray<JobInfo> {
    return [...this.infos.values()].filter((info) => owner === undefined || info.owner === owner)
  }

  lost(filter: OwnerFilter): ReadonlyArray<JobInfo> {
    return this.snapshot(filter).filter(({ id }) => this.lostJobs.has(id))
  }

  noticesOfLost(filter: NoticeFilter): ReadonlyArray<Notice> {
    const due = this.lost(filter).filter(({ id }) => !this.lostJobs.get(id)?.has(filter.subscriber))
    return due.map((info) => ({ info, tail: "" }))
  }

  acknowledge(id: string, { subscriber }: NoticeFilter): void {
    this.lostJobs.get(id)?.add(subscriber)
  }

  apply(event: JobEvent): void {
    const { _tag, info } = event
    this.lostJobs.delete(info.id)
    if (_tag === "Removed") this.infos.delete(info.id)
    else this.infos.set(info.id, info)
    this.changes.publish(event)
  }

  /** Takes the list of a new link. */
  replace(listed: ReadonlyArray<JobInfo>): void {
    const kept = new Set([...listed, ...this.lost({}).slice(-mostLost)].map(({ id }) => id))
    for (const info of this.snapshot({})) if (!kept.has(info.id)) this.apply({ _tag: "Removed", info })
    for (const info of listed) this.apply(eventOf(info))
  }

  /** Ends each running job as `failed`. */
  lose(message: string): void {
    for (const info of this.snapshot({}).filter(({ status }) => status === "running")) {
      this.apply({ _tag: "Ended", info: asLost(info, message) })
      this.lostJobs.set(info.id, new Set())
    }
  }
}
