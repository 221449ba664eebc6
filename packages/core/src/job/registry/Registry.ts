// The one table of jobs: which exist, how they are found, and how long the ended are remembered.
import { randomBytes } from "node:crypto"
import { type Cause, type Clock, Effect, Queue, Stream } from "effect"
import { Refused } from "../../model/errors.ts"
import { Entry } from "../Entry.ts"
import type { JobEvent } from "../../model/events.ts"
import { keepNewest, type Limits } from "../../model/limits.ts"
import { Notices } from "./Notices.ts"
import type { Plan } from "../../backend/Plan.ts"
import type { JobInfo } from "../../model/Result.ts"

/** The results of ended jobs are forgotten early if together they hold more than this. */
const rememberedBytes = 256 * 1024 * 1024
/** A subscriber that is further behind than this loses the oldest events. */
const eventBacklog = 4096

export class Table {
  closed = false
  readonly notices = new Notices()
  readonly running = new Set<Entry>()
  /** Ended jobs that can be looked up, oldest first, each with the size of its result. */
  private readonly remembered = new Map<Entry, number>()
  /** Other ended jobs. Their callers have the results, so runs do not push terminals out. */
  private readonly history = new Map<string, JobInfo>()
  private readonly subscribers = new Set<Queue.Queue<JobEvent, Cause.Done>>()
  private readonly prefix = `job-${randomBytes(3).toString("hex")}-`
  private count = 0
  private readonly limits: Limits
  private readonly clock: Clock.Clock

  constructor(limits: Limits, clock: Clock.Clock) {
    this.limits = limits
    this.clock = clock
  }

  get entries(): ReadonlyArray<Entry> {
    return [...this.remembered.keys(), ...this.running].sort((a, b) => serialOf(a) - serialOf(b))
  }

  /** Every job that is running or remembered, oldest first. */
  get infos(): ReadonlyArray<JobInfo> {
    return [...this.history.values(), ...this.entries.map(({ info }) => info)].sort((a, b) => serialOf(a) - serialOf(b))
  }

  withKey({ key, owner }: Plan): Entry | undefined {
    if (key === undefined) return undefined
    return this.entries.findLast(({ plan }) => plan.key === key && plan.owner === owner)
  }

  /** Checks the rules and takes the place in one step, so that they hold under concurrent starts. */
  add(plan: Plan): Entry | Refused {
    const refusal = this.closed ? serviceClosed() : (this.nameTaken(plan) ?? this.full(plan))
    if (refusal !== undefined) return refusal
    const entry = new Entry(this.prefix + ++this.count, plan, this.clock, this.limits.diagnosticBytes)
    this.running.add(entry)
    return entry
  }

  /** Gives the job to the service. */
  handOver(entry: Entry): void {
    if (entry.custody === "detached") return
    entry.custody = "detached"
    if (this.history.delete(entry.id) || (entry.isEnded && !this.remembered.has(entry))) this.remember(entry)
    this.publish("Detached", entry)
    this.notices.consider(entry)
  }

  onEnded(entry: Entry): void {
    this.running.delete(entry)
    if (entry.isListed || entry.plan.key !== undefined) this.remember(entry)
    else this.history.set(entry.id, entry.info)
    keepNewest(this.history, this.limits.remembered)
    this.publish("Ended", entry)
    this.notices.consider(entry)
  }

  forget(entry: Entry): void {
    if (this.remembered.delete(entry)) this.publish("Removed", entry)
  }

  publish(_tag: JobEvent["_tag"], entry: Entry): void {
    if (!entry.isListed || this.subscribers.size === 0) return
    const event = { _tag, info: entry.info }
    for (const queue of this.subscribers) Queue.offerUnsafe(queue, event)
  }

  /** Starts with the state of each listed job, so that a late subscriber misses no ending. */
  get events(): Stream.Stream<JobEvent> {
    const subscribe = (queue: Queue.Queue<JobEvent, Cause.Done>): void => {
      for (const { isListed, isEnded, live, info } of this.entries) {
        if (isListed && (isEnded || live)) Queue.offerUnsafe(queue, { _tag: isEnded ? "Ended" : "Started", info })
      }
      if (this.closed && this.running.size === 0) Queue.endUnsafe(queue)
      else this.subscribers.add(queue)
    }
    return Stream.callback<JobEvent>(
      (queue) =>
        Effect.acquireRelease(
          Effect.sync(() => subscribe(queue)),
          () => Effect.sync(() => this.subscribers.delete(queue)),
        ),
      { bufferSize: eventBacklog, strategy: "sliding" },
    )
  }

  /** Ends the streams, once the last job has ended. */
  endStreams(): void {
    for (const queue of this.subscribers) Queue.endUnsafe(queue)
    this.notices.close()
  }

  private remember(entry: Entry): void {
    this.remembered.set(entry, Math.min(entry.live?.output.bytes ?? 0, 2 * this.limits.streamBytes))
    let bytes = [...this.remembered.values()].reduce((sum, size) => sum + size, 0)
    for (const [oldest, size] of this.remembered) {
      if (this.remembered.size <= this.limits.remembered && (bytes <= rememberedBytes || oldest === entry)) break
      bytes -= size
      this.forget(oldest)
    }
  }

  private nameTaken({ name, owner }: Plan): Refused | undefined {
    if (name === undefined) return undefined
    const other = [...this.running].find(({ plan }) => plan.name === name && plan.owner === owner)
    const message = `The name "${name}" is taken by job ${other?.id}, which is running. Stop it, or choose another name.`
    return other && new Refused({ reason: "NameTaken", message })
  }

  private full({ kind }: Plan): Refused | undefined {
    const { terminals } = this.limits
    if ((kind !== "terminal" && kind !== "leftovers") || this.running.size < terminals) return undefined
    if ([...this.running].filter(({ isListed }) => isListed).length < terminals) return undefined
    const message = `${terminals} terminals are running already. Stop one, or raise limits.terminals.`
    return new Refused({ reason: "TooManyTerminals", message })
  }
}

const serialOf = ({ id }: { readonly id: string }): number => Number(id.slice(id.lastIndexOf("-") + 1))

export const serviceClosed = (): Refused =>
  new Refused({ reason: "ServiceClosed", message: "The service is closing or closed, so it takes no more jobs." })
