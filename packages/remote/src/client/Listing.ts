// The client's copy of its listed jobs, from which come `snapshot` and `events`. The server sends each change.
import type { Stream } from "effect"
import type { JobEvent, JobInfo, OwnerFilter } from "effect-custody"
import type { Events } from "#far"

/** All that can be said of a job that was out of reach when it was asked about. */
export const asLost = (info: JobInfo, message: string): JobInfo => {
  const { exitCode: _code, signal: _signal, stopReason: _reason, raw: _raw, ...rest } = info
  return { ...rest, status: "failed", error: { reason: "LinkLost", message } }
}

const eventOf = (info: JobInfo): JobEvent => ({ _tag: info.status === "running" ? "Started" : "Ended", info })

export class Listing {
  readonly events: Stream.Stream<JobEvent>
  private readonly infos = new Map<string, JobInfo>()
  private readonly changes: Events

  constructor(changes: Events) {
    this.changes = changes
    this.events = changes.after(() => this.snapshot({}).map(eventOf))
  }

  snapshot({ owner }: OwnerFilter): ReadonlyArray<JobInfo> {
    return [...this.infos.values()].filter((info) => owner === undefined || info.owner === owner)
  }

  apply(event: JobEvent): void {
    if (event._tag === "Removed") this.infos.delete(event.info.id)
    else this.infos.set(event.info.id, event.info)
    this.changes.publish(event)
  }

  /** Takes the list of a new link. */
  replace(listed: ReadonlyArray<JobInfo>): void {
    const ids = new Set(listed.map(({ id }) => id))
    for (const info of this.snapshot({})) if (!ids.has(info.id)) this.apply({ _tag: "Removed", info })
    for (const info of listed) this.apply(eventOf(info))
  }

  /** Ends each running job as `failed`, and gives those. */
  lose(message: string): ReadonlyArray<JobInfo> {
    const lost = this.snapshot({}).flatMap((info) => (info.status === "running" ? asLost(info, message) : []))
    for (const info of lost) this.apply({ _tag: "Ended", info })
    return lost
  }
}
