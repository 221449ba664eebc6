// One notice for each listed job that has ended. Every subscriber gets it, and acknowledges it, for itself.
import { Context, Effect, Exit, Option, Stream } from "../../effect.ts"
import { Condition } from "../../model/Condition.ts"
import type { Notice, NoticeFilter } from "../../model/listing.ts"

/** The subscriber of callers that give no name. No named subscriber can be it, since a name is never empty. */
export const defaultSubscriber = ""

/** Runs before an ending counts as delivered. A server sets it to a ping, which is interrupted if the client has gone. */
export const CallerIsThere = Context.Reference<Effect.Effect<void>>("effect-custody/CallerIsThere", {
  defaultValue: () => Effect.void,
})

/** Where one subscriber stands with one job's ending. */
interface Receipt {
  /** How many of its calls are waiting to deliver the ending. The notice is held back from it meanwhile. */
  waiting: number
  /** Once it has been sent the notice, only acknowledging takes that away. */
  state: "unsent" | "sent" | "done"
}

type Receipts = Map<string, Receipt>

type NoticedJob = { readonly id: string }

interface Posted {
  readonly notice: Notice
  readonly receipts: Receipts
}

/** Beyond this many the oldest go, so that a program which never acknowledges does not grow. */
const mostKept = 1000

const receiptIn = (receipts: Receipts, subscriber: string = defaultSubscriber): Receipt => {
  const receipt = receipts.get(subscriber) ?? { waiting: 0, state: "unsent" }
  receipts.set(subscriber, receipt)
  return receipt
}

export class Notices {
  private readonly posted = new Map<string, Posted>()
  private readonly receipts = new WeakMap<NoticedJob, Receipts>()
  private readonly changed = new Condition()
  private closed = false

  post(job: NoticedJob, notice: Notice): void {
    this.posted.set(job.id, { notice, receipts: this.receiptsOf(job) })
    if (this.posted.size > mostKept) {
      const all = [...this.posted.values()]
      const seen = all.find(({ receipts }) => [...receipts.values()].some(({ state }) => state === "done"))
      this.remove((seen ?? all[0])?.notice.info.id ?? "")
    }
    this.changed.fire()
  }

  /** Holds the job's notice back from the subscriber while the effect waits, and for good if it delivers the ending. */
  delivering<A, E>(
    job: NoticedJob,
    subscriber: string | undefined,
    effect: Effect.Effect<A, E>,
    delivers: (value: A) => boolean = () => true,
  ): Effect.Effect<A, E> {
    if (subscriber === undefined) return effect
    const receipt = receiptIn(this.receiptsOf(job), subscriber)
    const settle = (exit: Exit.Exit<A, E>): void => {
      receipt.waiting--
      if (receipt.state === "unsent" && Exit.isSuccess(exit) && delivers(exit.value)) receipt.state = "done"
      else if (this.posted.has(job.id)) this.changed.fire()
    }
    return Effect.acquireUseRelease(
      Effect.sync(() => receipt.waiting++),
      () => Effect.tap(effect, (value) => (delivers(value) ? Effect.flatten(CallerIsThere) : Effect.void)),
      (_, exit) => Effect.sync(() => settle(exit)),
    )
  }

  acknowledge(id: string, { owner, subscriber }: NoticeFilter): void {
    const posted = this.posted.get(id)
    if (posted === undefined || (owner !== undefined && posted.notice.info.owner !== owner)) return
    receiptIn(posted.receipts, subscriber).state = "done"
  }

  remove(id: string): void {
    this.posted.delete(id)
  }

  /** Those that the subscriber has not acknowledged, oldest first. */
  pending(filter: NoticeFilter): ReadonlyArray<Notice> {
    return this.due(filter).map((posted) => send(posted, filter))
  }

  /** The same, and then each new one. A subscriber takes them at its own pace. */
  stream(filter: NoticeFilter): Stream.Stream<Notice> {
    return Stream.suspend(() => {
      const given = new WeakSet<Posted>()
      const next = (): Posted | undefined => this.due(filter).find((posted) => !given.has(posted))
      const arrival = this.changed.until(() => this.closed || next() !== undefined)
      return Stream.paginate(undefined, () =>
        Effect.map(arrival, () => {
          const posted = next()
          if (posted !== undefined) given.add(posted)
          return [posted ? [send(posted, filter)] : [], posted || !this.closed ? Option.some(undefined) : Option.none()]
        }),
      )
    })
  }

  close(): void {
    this.closed = true
    this.changed.fire()
  }

  private receiptsOf(job: NoticedJob): Receipts {
    const receipts = this.receipts.get(job) ?? new Map()
    this.receipts.set(job, receipts)
    return receipts
  }

  private due({ owner, subscriber = defaultSubscriber }: NoticeFilter): ReadonlyArray<Posted> {
    return [...this.posted.values()].filter(({ notice, receipts }) => {
      const { state = "unsent", waiting = 0 } = receipts.get(subscriber) ?? {}
      const isDue = state === "sent" || (state === "unsent" && waiting === 0)
      return isDue && (owner === undefined || notice.info.owner === owner)
    })
  }
}

const send = ({ notice, receipts }: Posted, { subscriber }: NoticeFilter): Notice => {
  receiptIn(receipts, subscriber).state = "sent"
  return notice
}
