// Stands between a tree and its job. The caller gets the bytes and the leader's exit. The job gets a tree that is silent,
// and that lasts until its last member is gone, since on Effect's interfaces a background child lives until the scope
// closes.
import { Deferred, Effect, Exit, type Scope } from "effect"
import type { LeaderExit, Tree } from "../engine/Engine.ts"
import { Reader } from "./Reader.ts"

const letGo: LeaderExit = { _tag: "Lost", message: "The process was unref'd, and let go when its layer closed." }

export interface Terms {
  /** Redacted, for people. */
  readonly command: string
  /** Milliseconds for which output is still read after the leader's exit. */
  readonly linger: number
  readonly killSignal: NodeJS.Signals
  readonly isServiceClosed: () => boolean
  /** Runs if the leader exits with a code other than 0, and leaves others behind. */
  readonly onFailure: Effect.Effect<void>
}

export class Attachment {
  readonly tree: Tree
  readonly readers: ReadonlyMap<number, Reader>
  readonly exit = Deferred.makeUnsafe<LeaderExit>()
  /** Sent in the place of a stop's SIGTERM. */
  firstSignal: NodeJS.Signals
  /** False from `unref` until it is taken back. */
  held = true
  /** Whether the closing layer signalled the leader, so that its output may be only a part. */
  cutShort = false
  private readonly terms: Terms

  constructor(tree: Tree, terms: Terms) {
    this.tree = tree
    this.terms = terms
    this.firstSignal = terms.killSignal
    this.readers = new Map(Array.from(tree.outputs, ([fd, outlet]) => [fd, new Reader(outlet)]))
  }

  /** Runs in the tree's scope, and gives the tree that the job is to manage. */
  get managed(): Effect.Effect<Tree, never, Scope.Scope> {
    const { tree } = this
    const finish = Effect.sync(() => {
      Deferred.doneUnsafe(this.exit, Exit.succeed(letGo))
      this.endOutput()
    })
    return Effect.addFinalizer(() => finish).pipe(
      Effect.andThen(Effect.forkScoped(this.followLeader, { startImmediately: true })),
      Effect.as<Tree>({
        ...tree,
        inputs: new Map(),
        outputs: new Map(),
        exit: this.unlessLetGo(Effect.andThen(tree.emptied, this.leaderExit), letGo),
        emptied: this.unlessLetGo(tree.emptied, undefined),
        members: this.unlessLetGo(tree.members, []),
        signal: (signal, target) =>
          this.unlessLetGo(
            Effect.suspend(() => {
              this.cutShort ||= this.terms.isServiceClosed() && !Deferred.isDoneUnsafe(this.exit)
              return tree.signal(signal === "SIGTERM" ? this.firstSignal : signal, target)
            }),
            { leader: false, failures: [] },
          ),
      }),
    )
  }

  /** A closing service finds nothing to stop in a tree that is not held. The engine then releases it. */
  private unlessLetGo<A>(effect: Effect.Effect<A>, otherwise: A): Effect.Effect<A> {
    return Effect.suspend(() => (!this.held && this.terms.isServiceClosed() ? Effect.succeed(otherwise) : effect))
  }

  private get leaderExit(): Effect.Effect<LeaderExit> {
    return Effect.tap(this.tree.exit, (exit) => Deferred.succeed(this.exit, exit))
  }

  /** The streams end with the leader, whoever else still holds their pipes. */
  private get followLeader(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const exit = yield* this.leaderExit
      for (const reader of this.readers.values()) reader.widen()
      yield* this.tree.inputs.get(0)?.end ?? Effect.void
      const failed = exit._tag === "Exited" && exit.exitCode !== 0 && this.held
      if (failed && (yield* this.tree.members).length > 0) yield* this.terms.onFailure
      yield* Effect.sleep(this.terms.linger)
      yield* this.tree.drain
      if ([...this.readers.values()].some(({ isOpen }) => isOpen)) yield* this.warnOfCut
      this.endOutput()
    })
  }

  private get warnOfCut(): Effect.Effect<void> {
    const { command, linger } = this.terms
    return Effect.logWarning(
      `${command} has exited, and ${linger} ms later a process that it left still holds its output, which is read no ` +
        "further. Redirect that process's output, or raise the linger option.",
    )
  }

  private endOutput(): void {
    for (const reader of this.readers.values()) reader.end()
  }
}
