// One job on a link: what its keeper has said so far, and what may come next.
import { Effect } from "effect"
import { errnoName } from "../../model/errno.ts"
import type { Descriptor, LeaderExit, Spec, TreeExit } from "../Engine.ts"
import { Command, frame } from "./commands.ts"
import type { Event } from "./events.ts"
import { Leaders } from "./Leaders.ts"
import type { Link, Listener } from "./Link.ts"
import type { Reaped } from "../usage/Meter.ts"
import { KeeperInlet } from "./KeeperInlet.ts"
import { KeeperOutlet } from "./KeeperOutlet.ts"

/** They follow one another in this order, except that `failed` takes the place of `running` and all after it. */
type Phase = "new" | "requested" | "forked" | "failed" | "running" | "exited" | "emptied"

export class Session implements Listener {
  phase: Phase = "new"
  readonly leaders: Leaders
  reaped: Reaped = { cpu: 0, largest: 0 }
  /** The inode of its input pipe, or the device of its terminal. */
  input = 0
  /** The errno name, if `failed`. */
  failure: string | undefined
  hasHungUp = false
  /** Whether its scope has begun to close. */
  closed = false
  readonly inlet: KeeperInlet | undefined
  readonly outlets = new Map<number, KeeperOutlet>()

  /** Gone once it has ended or passed to the next job, which makes every later operation a no-op. */
  private link: Link | undefined
  private lost: LeaderExit = { _tag: "Lost", message: "Its scope closed before it was seen to end." }
  private held = true
  private hasReleased = false
  private diagnostic: string | undefined
  private diagnosticListener: ((message: string) => void) | undefined

  constructor(link: Link, { io, pipeTo = [] }: Spec) {
    this.leaders = new Leaders(1 + pipeTo.length)
    this.link = link
    link.listener = this
    link.keepHostAlive(true)
    const send: Link["send"] = (command) => this.link?.send(command)
    const request: Link["request"] = (command, onReply) => this.link?.request(command, onReply)
    const fds: ReadonlyArray<Descriptor> = io._tag === "Pty" ? ["input", "output"] : io.fds
    if (fds[0] === "input") this.inlet = new KeeperInlet(send, io._tag === "Pty" ? "terminal" : "pipe")
    for (const fd of [1, 2]) {
      if (fds[fd] === "output") this.outlets.set(fd, new KeeperOutlet(fd, { send, request }, () => this.updateRef()))
    }
  }

  /** Waits until the job runs, has failed to, or the link has ended. */
  start(command: Buffer): Effect.Effect<void> {
    const send = Effect.suspend(() => {
      if (this.closed) return Effect.void
      this.phase = "requested"
      this.link?.send(command)
      return this.until(() => this.phase !== "requested" && this.phase !== "forked")
    })
    // The command holds the environment, so it waits until the keeper has shown its token.
    const greeted = this.until(() => this.link?.greeted === true)
    return Effect.andThen(greeted, send)
  }

  until(condition: () => boolean): Effect.Effect<void> {
    return Effect.suspend(() => (this.link === undefined || condition() ? Effect.void : this.link.until(condition)))
  }

  /** Gives an empty reply, at no cost, when nothing is left to ask about. */
  ask(command: () => Buffer, about: "members" | "output" = "members"): Effect.Effect<ReadonlyArray<number>> {
    return Effect.suspend(() => {
      const gone = about === "members" ? this.phase === "emptied" : !this.isRelaying
      return gone || this.link === undefined ? Effect.succeed([]) : this.link.ask(command())
    })
  }

  release(pids: ReadonlyArray<number>): Effect.Effect<unknown> {
    return this.ask(() => {
      this.hasReleased = true
      return frame(Command.release, pids)
    })
  }

  setHeld(held: boolean): Effect.Effect<unknown> {
    return this.ask(() => {
      this.held = held
      for (const end of [this.inlet, ...this.outlets.values()]) end?.setRef(held)
      this.updateRef()
      return frame(Command.hold, [+held])
    })
  }

  onDiagnostic(listener: (message: string) => void): void {
    this.diagnosticListener = listener
    if (this.diagnostic !== undefined) listener(this.diagnostic)
  }

  /** Ends the job. If nothing at all is left of it, the link is offered to `reuse`, which says whether it took it. */
  close(reuse: (link: Link) => boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.closed = true
      const link = this.link
      if (link === undefined) return Effect.sync(() => this.endOutlets(true))
      const spotless = this.phase === "failed" || (this.finished && !this.hasReleased && !this.inlet?.busy)
      if (spotless && link.idle && reuse(link)) {
        this.link = link.listener = undefined
        link.keepHostAlive(false)
        this.inlet?.close()
        return Effect.void
      }
      link.close()
      return Effect.andThen(
        link.until(() => false),
        Effect.suspend(() => this.logSurvivors(link)),
      )
    })
  }

  onEvent(event: Event): boolean {
    switch (event._tag) {
      case "Forked":
        this.advance("requested", "forked")
        return this.phase === "forked" && this.leaders.onForked(event.pid)
      case "Started":
        if (this.phase !== "forked" || !this.leaders.onStarted(event.born)) return false
        this.input = event.input
        if (this.leaders.allStarted) this.phase = "running"
        return true
      case "Piped": {
        const end = event.fd === 0 ? this.inlet : this.outlets.get(event.fd)
        if (this.phase !== "requested" || end === undefined) return false
        end.pipe.address = event
        return true
      }
      case "Failed":
        if (!this.advance("requested", "failed") && !this.advance("forked", "failed")) return false
        this.failure = errnoName(event.errno)
        return true
      case "Output":
      case "Ended": {
        const outlet = this.outlets.get(event.fd)
        if (!this.leaders.allStarted || !outlet?.isRelayed) return false
        if (event._tag === "Output") outlet.relay(event.bytes)
        else outlet.end()
        return true
      }
      case "Written":
        return this.inlet?.written(event.taken) ?? false
      case "Exited":
        if (this.phase !== "running" || !this.leaders.onExited(event.stage, event.exitCode, event.signal)) return false
        if (this.leaders.allExited) this.phase = "exited"
        return true
      case "HungUp":
        this.hasHungUp = true
        return this.phase === "exited"
      case "Used":
        this.reaped = event
        return this.leaders.allStarted
      case "Emptied":
        if (!this.advance("exited", "emptied")) return false
        this.hasReleased ||= event.hasReleased
        this.updateRef()
        return true
      default:
        return false
    }
  }

  onEnd(reason: string): void {
    this.link = undefined
    const letGo = this.closed && (!this.held || this.hasReleased)
    if (this.phase !== "failed" && !letGo) this.leaders.kill()
    if (!this.closed && !this.finished) this.reportLoss(`Supervision was lost: ${reason}.`)
    this.inlet?.close()
    this.endOutlets(this.closed)
  }

  /** Known from `forked` on. */
  get pid(): number {
    return this.leaders.pid
  }

  /** Final once `leaderExited`, or once the link has ended. */
  get exit(): TreeExit {
    return this.leaders.exit(this.lost)
  }

  /** Whether no more will be heard of its members. */
  get over(): boolean {
    return this.phase === "emptied" || this.link === undefined
  }

  get leaderExited(): boolean {
    return this.phase === "exited" || this.phase === "emptied"
  }

  private reportLoss(message: string): void {
    if (this.leaderExited) {
      this.diagnostic = message
      this.diagnosticListener?.(message)
    } else {
      this.lost = { _tag: "Lost", message }
    }
  }

  /** A pipe that the host reads itself does not end with the link. */
  private endOutlets(all: boolean): void {
    for (const outlet of this.outlets.values()) if (all || outlet.isRelayed) outlet.end()
  }

  private get isRelaying(): boolean {
    for (const outlet of this.outlets.values()) if (outlet.isRelayed) return true
    return false
  }

  private get outputEnded(): boolean {
    for (const outlet of this.outlets.values()) if (!outlet.ended) return false
    return true
  }

  private get finished(): boolean {
    return this.phase === "emptied" && this.outputEnded
  }

  private advance(from: Phase, to: Phase): boolean {
    if (this.phase !== from) return false
    this.phase = to
    return true
  }

  private updateRef(): void {
    this.link?.keepHostAlive(this.held && (!this.finished || this.inlet?.busy === true))
  }

  private logSurvivors({ survivors, ended }: Link): Effect.Effect<void> {
    if (!this.held || this.pid === 0 || this.phase === "failed" || this.phase === "emptied") return Effect.void
    if (survivors === undefined) return Effect.logWarning(`The tree of process ${this.pid} may have survived: ${ended}`)
    const pids = survivors.filter((_, index) => index % 2 === 0)
    return pids.length === 0 ? Effect.void : Effect.logWarning(`Processes survived SIGKILL: ${pids.join(", ")}`)
  }
}
