// A job's outputs as the spawners give them: exact, apart, and read until their last writer has gone.
import { Effect } from "../../effect.ts"
import type { Plan } from "../../model/Plan.ts"
import type { TreeOutput, Tree } from "../../engine/Engine.ts"
import { holdsPipe, waitsToWrite } from "../../engine/inspect/pipeHolders.ts"
import { ChunkQueue } from "../../output/ChunkQueue.ts"
import type { Entry } from "../Entry.ts"
import { listOf } from "../manager/naming.ts"
import { lingerUnlessHeldUp } from "../wait/linger.ts"

type RawReader = ChunkQueue<{ readonly data: Buffer }>

/**
 * Chunks are no larger than on the stock layer. The allocator maps and unmaps much larger ones, with a fault for each
 * page.
 */
const largestChunk = 64 << 10

const readerOf = (output: TreeOutput, onEnd: () => void): RawReader => {
  const setBehind = (behind: boolean): void => output[behind ? "pause" : "resume"]()
  // A MiB is more than Node's socket and streams hold together. So a command that can finish unread on the stock layer
  // can do so here.
  const reader: RawReader = new ChunkQueue(setBehind, 1 << 20)
  const onData = (lent: Buffer): void => {
    for (let at = 0; at < lent.length; at += largestChunk)
      reader.append({ data: Buffer.from(lent.subarray(at, at + largestChunk)) })
  }
  output.read(onData, () => {
    reader.end()
    onEnd()
  })
  return reader
}

export class RawOutput {
  readonly readers: ReadonlyMap<number, RawReader>
  /** Whether the leader and the outputs came to their ends before the service began to close. */
  private isWhole = false
  private hasExited = false
  private readonly entry: Entry
  private readonly tree: Tree

  constructor(entry: Entry, tree: Tree) {
    this.entry = entry
    this.tree = tree
    this.readers = new Map(Array.from(tree.outputs, ([fd, outlet]) => [fd, readerOf(outlet, () => this.noteEnd())]))
  }

  /** Whether some process can still write to one of them. */
  get isOpen(): boolean {
    return [...this.readers.values()].some(({ isOpen }) => isOpen)
  }

  /** An output ends a moment before the exit that has closed it is reported. */
  get seemsToExit(): boolean {
    return [...this.readers.values()].some(({ isOpen }) => !isOpen)
  }

  get hasLeaderExited(): boolean {
    return this.hasExited
  }

  /** Whether the closing service stopped the leader or a process that held its output, so that its output may be only a part. */
  get isCutShort(): boolean {
    const { stop, isUnrefd } = this.entry.requests
    return !this.isWhole && stop?.reason === "shutdown" && !isUnrefd
  }

  /** Waits for the leader's exit, and then deals with leftovers that hold its outputs. */
  followLeader({ endsAfterLinger, stopOnFailure, pipeToNext }: NonNullable<Plan["raw"]>): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, tree, readers } = this
      const exit = yield* tree.exit
      this.hasExited = true
      yield* tree.drain
      this.noteEnd()
      for (const reader of readers.values()) reader.widen()
      yield* tree.inputs.get(0)?.end ?? Effect.void
      const failed = stopOnFailure && exit._tag === "Exited" && exit.exitCode !== 0 && !entry.requests.isUnrefd
      if (failed && (yield* tree.members).length > 0) void entry.stop({ reason: "requested" })
      if (!endsAfterLinger) return yield* this.nameHolders(pipeToNext)
      const freeingPipe = pipeToNext === undefined ? [] : [this.freePipe(pipeToNext, entry.plan.linger)]
      yield* Effect.all([this.endAfter(entry.plan.linger), ...freeingPipe], { concurrency: 2 })
    })
  }

  private noteEnd(): void {
    this.isWhole ||= this.hasExited && !this.isOpen && !this.isCutShort
  }

  /**
   * As on the stock layer, a reader waits for a background process that holds the output. This logs once which process
   * it is.
   */
  private nameHolders(pipeToNext: string | undefined): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, tree } = this
      yield* Effect.sleep(entry.plan.linger)
      const holders = (yield* tree.traits).filter(
        ({ pid, holdsOutput = true }) => (this.isOpen && holdsOutput) || (pipeToNext && holdsPipe(pid, pipeToNext)),
      )
      if (holders.length === 0 || entry.requests.stop !== undefined) return
      yield* Effect.logWarning(
        `${entry.plan.command} has exited, and its output stays open until these processes close it: ` +
          `${listOf(entry, holders)}. Redirect their output, or set the linger option to stop waiting.`,
      )
    })
  }

  private endAfter(linger: number): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      yield* Effect.andThen(Effect.sleep(linger), this.tree.drain)
      if (this.isOpen) {
        yield* Effect.logWarning(
          `${this.entry.plan.command} has exited, and ${linger} ms later a process that it left still holds its output, ` +
            "which is read no further. Redirect that process's output, or raise the linger option.",
        )
      }
      this.end()
      this.noteEnd()
    })
  }

  /**
   * Stops a leftover that holds the pipe to the next stage. Nobody else can close its end, and that stage would wait
   * for ever.
   */
  private freePipe(pipe: string, linger: number): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, tree } = this
      const anyMember = (test: typeof holdsPipe): Effect.Effect<boolean> =>
        Effect.map(tree.members, (members) => members.some(({ pid }) => test(pid, pipe)))
      yield* lingerUnlessHeldUp(linger, anyMember(waitsToWrite))
      if (!(yield* anyMember(holdsPipe))) return
      yield* Effect.logWarning(
        `${entry.plan.command} has exited, and ${linger} ms later a process that it left still holds the pipe to the ` +
          "next stage, so it is stopped. Redirect that process's output, or raise the linger option.",
      )
      void entry.stop({ reason: "requested" })
    })
  }

  end(): void {
    for (const reader of this.readers.values()) reader.end()
  }
}
