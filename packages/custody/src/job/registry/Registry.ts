// Which jobs exist, how they are found, and how long the ended ones are remembered.
import { randomBytes } from "node:crypto"
import { Effect, type Scope } from "../../effect.ts"
import type { Plan } from "../../model/Plan.ts"
import { Refused } from "../../model/errors.ts"
import type { Limits } from "../../model/limits.ts"
import type { JobEvent } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"
import { lastLinesNow } from "../../output/log/reads.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import { Entry, type LayerState } from "../Entry.ts"
import type { Lineage } from "../ownership/Lineage.ts"
import { eventOf, Events } from "./Events.ts"
import { Notices } from "./Notices.ts"

/** Ended jobs are forgotten early if their results, screens and logs together hold more than this. */
const rememberedBytes = 256 * 1024 * 1024

/** How much of a job's output its notice has. */
const tailLines = 20
const tailBytes = 4096

const serialOf = ({ id }: { readonly id: string }): number => Number(id.slice(id.lastIndexOf("-") + 1))

const oldestFirst = <A extends { readonly id: string }>(jobs: Array<A>): ReadonlyArray<A> =>
  jobs.sort((a, b) => serialOf(a) - serialOf(b))

/** A job is *listed* if `TerminalManager` shows it. Only listed jobs have `events` and notices. */
export class Registry {
  readonly notices = new Notices()
  readonly events: Events = new Events(() => this.announced())
  /** The same, with the start and the end of every job that is not listed. */
  readonly allEvents: Events = new Events(() => this.announced())
  private readonly running = new Set<Entry>()
  /** Ended jobs that are listed or have a key, oldest first. */
  private readonly remembered = new Set<Entry>()
  /** Other ended jobs, whose callers have the results. */
  private readonly history = new Map<string, JobInfo>()
  private readonly listedJobs = new WeakSet<Entry>()
  /** The jobs whose restart has taken their name and their key. */
  private readonly replaced = new WeakSet<Entry>()
  private readonly adopted = new WeakMap<Entry, Entry>()
  private readonly prefix = `job-${randomBytes(3).toString("hex")}-`
  private count = 0
  private readonly limits: Limits

  private constructor(limits: Limits) {
    this.limits = limits
  }

  /** Its streams end with the scope. */
  static make(limits: Limits): Effect.Effect<Registry, never, Scope.Scope> {
    const registry = Effect.sync(() => new Registry(limits))
    return Effect.acquireRelease(registry, ({ notices, events, allEvents }) =>
      Effect.sync(() => [notices.close(), events.close(), allEvents.close()]),
    )
  }

  entries(owner?: string): ReadonlyArray<Entry> {
    const all = [...this.remembered, ...this.running]
    return oldestFirst(all.filter(({ plan }) => owner === undefined || plan.owner === owner))
  }

  listed(owner?: string): ReadonlyArray<Entry> {
    return this.entries(owner).filter((entry) => this.listedJobs.has(entry))
  }

  /** Every job that is running or remembered, listed or not. */
  infos(owner?: string): ReadonlyArray<JobInfo> {
    const past = [...this.history.values()].filter((info) => owner === undefined || info.owner === owner)
    return oldestFirst([...past, ...this.entries(owner).map(({ info }) => info)])
  }

  /** The listed job with this id, or else the newest with this name, a running one first. */
  find(idOrName: string, owner: string | undefined): Entry | undefined {
    const entries = this.listed(owner)
    const named = entries.filter(({ plan }) => plan.name !== undefined && plan.name === idOrName)
    const running = named.findLast(({ state }) => !state.isEnded)
    return entries.find(({ id }) => id === idOrName) ?? running ?? named.at(-1)
  }

  withKey({ key, owner }: Plan): Entry | undefined {
    return key === undefined
      ? undefined
      : this.entries().findLast(
          (entry) => entry.plan.key === key && entry.plan.owner === owner && !this.replaced.has(entry),
        )
  }

  /** The job that has adopted this one's leftovers. */
  leftoversOf(entry: Entry): Entry | undefined {
    return this.adopted.get(entry)
  }

  /**
   * Checks the rules and takes the place in one step, so that they hold under concurrent starts. If the lineage has a
   * job already, the new one is its restart.
   */
  add(plan: Plan, layer: LayerState, lineage: Lineage<Entry>, leftBy?: Entry): Entry | Refused {
    const old = lineage.newest
    const isTerminal = plan.kind === "terminal" || plan.kind === "leftovers"
    const needsRoom = isTerminal && (old === undefined || old.state.isEnded)
    const refusal = this.nameTaken(plan, lineage) ?? (needsRoom ? this.full() : undefined)
    if (refusal !== undefined) return refusal
    const entry = new Entry(this.prefix + ++this.count, plan, layer, lineage, (entry) => this.list(entry, "Detached"))
    this.running.add(entry)
    lineage.newest = entry
    if (old !== undefined) this.replaced.add(old)
    if (isTerminal || old !== undefined || (plan.givesJob === true && plan.name !== undefined))
      this.listedJobs.add(entry)
    if (leftBy !== undefined) this.adopted.set(leftBy, entry)
    return entry
  }

  /** Lists a job because it was handed off, or because a terminal's start has joined it by its key. */
  list(entry: Entry, change?: "Detached"): void {
    const { isEnded, live } = entry.state
    const isNew = !this.listedJobs.has(entry)
    this.listedJobs.add(entry)
    if (this.history.delete(entry.id) || (isEnded && (isNew || !this.remembered.has(entry)))) this.remember(entry)
    if (live !== undefined && isNew && (isEnded || !change)) this.events.publish(eventOf(entry.info))
    else if (live !== undefined && change) this.publish(change, entry)
    if (isEnded && isNew) this.postNotice(entry)
  }

  onEnded(entry: Entry): void {
    this.running.delete(entry)
    if (this.listedJobs.has(entry) || entry.plan.key !== undefined) this.remember(entry)
    else this.history.set(entry.id, entry.info)
    if (this.history.size > this.limits.remembered) this.history.delete(this.history.keys().next().value ?? "")
    if (!this.remembered.has(entry) || entry.plan.givesJob !== true || entry.plan.kind === "leftovers")
      entry.giveUpRestarts()
    if (this.listedJobs.has(entry)) this.postNotice(entry)
    this.publish("Ended", entry)
  }

  remove(entry: Entry): void {
    this.notices.remove(entry.id)
    this.forget(entry)
  }

  publish(_tag: JobEvent["_tag"], entry: Entry): void {
    const isListed = this.listedJobs.has(entry)
    if (isListed) this.events.publish({ _tag, info: entry.info })
    if (this.allEvents.listeners.size > 0 && (isListed || _tag !== "Removed"))
      this.allEvents.publish({ _tag, info: entry.info })
  }

  private announced(): ReadonlyArray<JobInfo> {
    return this.listed().flatMap(({ state: { isEnded, live }, info }) => (isEnded || live ? [info] : []))
  }

  private postNotice(entry: Entry): void {
    const { live } = entry.state
    // No notice is needed if `start` has already failed in the caller, or the caller was interrupted.
    if (live === undefined || entry.scope.owner === "nobody") return
    this.notices.post(entry, { info: entry.info, tail: lastLinesNow(live.output, tailLines, tailBytes) })
  }

  private forget(entry: Entry): void {
    if (!this.remembered.delete(entry)) return
    entry.giveUpRestarts()
    this.publish("Removed", entry)
  }

  /** Terminals and keyed runs are counted apart, and the runs go first, so that no number of runs pushes a terminal out. */
  private remember(entry: Entry): void {
    const sizes = [...this.remembered.add(entry)].map((one) => [one, one.state.live?.output.heldBytes ?? 0] as const)
    let bytes = sizes.reduce((sum, [, size]) => sum + size, 0)
    for (const isListed of [false, true]) {
      const group = sizes.filter(([other]) => this.listedJobs.has(other) === isListed)
      for (const [index, [oldest, size]] of group.entries()) {
        if (group.length - index <= this.limits.remembered && (bytes <= rememberedBytes || oldest === entry)) break
        bytes -= size
        this.forget(oldest)
      }
    }
  }

  private nameTaken({ name, owner, secrets }: Plan, own: Lineage<Entry>): Refused | undefined {
    const hasName = ({ plan, lineage }: Entry): boolean => plan.name === name && plan.owner === owner && lineage !== own
    const other = name && [...this.running].find(hasName)
    if (!other) return undefined
    const shown = Secrets.of(secrets).redactAgain(other.info.name ?? "")
    const message = `The name "${shown}" is taken by job ${other.id}, which is running. Stop it, or choose another name.`
    return new Refused({ reason: "NameTaken", message })
  }

  private full(): Refused | undefined {
    const { terminals } = this.limits
    if (this.running.size < terminals) return undefined
    if ([...this.running].filter((entry) => this.listedJobs.has(entry)).length < terminals) return undefined
    const message = `${terminals} terminals are running already. Stop one, or raise limits.terminals.`
    return new Refused({ reason: "TooManyTerminals", message })
  }
}
