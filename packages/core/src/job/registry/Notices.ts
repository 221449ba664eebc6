// One notice for each listed job whose ending nobody has been given.
import { Effect, Option, Stream } from "effect"
import { Pulse } from "../../common/Pulse.ts"
import { readLastLines } from "../../output/log/reads.ts"
import type { Entry } from "../Entry.ts"
import type { Notice } from "../../model/events.ts"
import { keepNewest } from "../../model/limits.ts"

interface Posted {
  readonly notice: Notice
  readonly serial: number
  sent: boolean
}

const tailLines = 20
const tailBytes = 4096
/** Beyond this many the oldest go, so that a program which never acknowledges does not grow. */
const mostKept = 1000

const tailOf = ({ live }: Entry): string => (live ? readLastLines(live.output, tailLines, tailBytes).text : "")

export class Notices {
  private readonly posted = new Map<string, Posted>()
  private readonly changed = new Pulse()
  private serial = 0
  private closed = false

  /** Posts the job's notice if it is due. Called whenever that may have become so. */
  consider(entry: Entry): void {
    if (!entry.isEnded || !entry.isListed || entry.announced || entry.waiters > 0) return
    const { info } = entry
    // Its caller has the error, or is gone.
    if (entry.live === undefined || entry.custody === "abandoned") return
    entry.announced = true
    this.posted.set(entry.id, { notice: { info, tail: tailOf(entry) }, serial: ++this.serial, sent: false })
    keepNewest(this.posted, mostKept)
    this.changed.fire()
  }

  /** Holds the jobs' notices back while the effect waits, and for good if the effect delivers their endings. */
  unlessDelivered<A, E>(
    entries: ReadonlyArray<Entry>,
    effect: Effect.Effect<A, E>,
    delivers: (value: A) => boolean,
  ): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => entries.forEach((entry) => entry.waiters++)),
      () => effect,
      (_, exit) =>
        Effect.sync(() =>
          entries.forEach((entry) => this.letGo(entry, exit._tag === "Success" && delivers(exit.value))),
        ),
    )
  }

  acknowledge(id: string): void {
    this.posted.delete(id)
  }

  /** Those not yet acknowledged, oldest first. */
  pending(owner: string | undefined): ReadonlyArray<Notice> {
    return this.after(0, owner).map(send)
  }

  /** The same, and then each new one. A subscriber takes them at its own pace. */
  stream(owner: string | undefined): Stream.Stream<Notice> {
    return Stream.paginate(0, (serial) =>
      Effect.map(
        this.changed.until(() => this.closed || this.after(serial, owner).length > 0),
        () => {
          const [next] = this.after(serial, owner)
          return next
            ? [[send(next)], Option.some(next.serial)]
            : [[], this.closed ? Option.none() : Option.some(serial)]
        },
      ),
    )
  }

  close(): void {
    this.closed = true
    this.changed.fire()
  }

  private letGo(entry: Entry, delivered: boolean): void {
    entry.waiters--
    entry.announced ||= delivered
    if (delivered && this.posted.get(entry.id)?.sent === false) this.posted.delete(entry.id)
    this.consider(entry)
  }

  private after(serial: number, owner: string | undefined): ReadonlyArray<Posted> {
    return [...this.posted.values()].filter(
      (posted) => posted.serial > serial && (owner === undefined || posted.notice.info.owner === owner),
    )
  }
}

const send = (posted: Posted): Notice => {
  posted.sent = true
  return posted.notice
}
