import { type Cause, Effect, Queue, Stream } from "../../effect.ts"
import type { JobEvent } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"

/** A subscriber that is further behind than this loses the oldest events. */
export const eventBacklog = 4096

/** The event that tells a newcomer of a job. */
export const eventOf = (info: JobInfo): JobEvent => ({ _tag: info.status === "running" ? "Started" : "Ended", info })

/** A job that has ended can still be handed off. A remote client's list must hear of that, but a subscriber need not. */
const isInOrder = ({ _tag, info }: JobEvent): boolean => _tag !== "Detached" || info.status === "running"

/** It gets `undefined` when no more events will come. */
type EventListener = (event: JobEvent | undefined) => void

/** The changes in a layer's list of jobs. */
export class Events {
  /** Each is told of an event in the step in which it happens, before any waiter can act on it. */
  readonly listeners = new Set<EventListener>()
  /** The state of each listed job, and then every change, so that a late subscriber misses no ending. */
  readonly stream: Stream.Stream<JobEvent>
  private isClosed = false

  constructor(listed: () => ReadonlyArray<JobInfo>) {
    const subscribe = Effect.gen({ self: this }, function* () {
      const queue = yield* Queue.sliding<JobEvent, Cause.Done>(eventBacklog)
      const listener: EventListener = (event) => void (event ? Queue.offerUnsafe(queue, event) : Queue.endUnsafe(queue))
      yield* Effect.addFinalizer(() => Effect.sync(() => this.listeners.delete(listener)))
      if (this.isClosed) listener(undefined)
      else this.listeners.add(listener)
      return Stream.concat(Stream.fromArray(listed().map(eventOf)), Stream.filter(Stream.fromQueue(queue), isInOrder))
    })
    this.stream = Stream.unwrap(subscribe)
  }

  publish(event: JobEvent): void {
    for (const listener of this.listeners) listener(event)
  }

  close(): void {
    this.isClosed = true
    for (const listener of this.listeners) listener(undefined)
  }
}
