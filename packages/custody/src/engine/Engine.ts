// The seam between policy and mechanism. An engine starts, feeds, lists and signals process trees. It has no opinion on
// who owns one, how long it may live, or what becomes of its output.
import type { Effect, Scope } from "../effect.ts"
import type { SpawnError, Unavailable } from "../model/errors.ts"
import type { PipeEnd, Spec } from "../model/Spec.ts"
import type { TerminalSize } from "../model/options.ts"

export type { Argv, Descriptor, Fd, FileFd, PipeEnd, Pipes, Spec } from "../model/Spec.ts"

export interface Engine {
  readonly name: string
  /** What the engine cannot do on this machine. `start` refuses a spec that needs one of these. */
  readonly lacks?: Lacks | undefined
  /**
   * Starts a tree, and succeeds once its leader runs the program. It may be interrupted at any step.
   *
   * The tree belongs to the scope from before it exists. Closing the scope kills whatever is left of it that was not
   * released, waits at most a second for that, logs what survived, and frees every descriptor. If the host dies
   * first, the tree gets `spec.stopSignal` and SIGCONT, then SIGKILL after `spec.grace`. On Windows it is killed at once.
   *
   * `commands` has each stage as people see it. Only the fake engine needs that.
   */
  readonly start: (
    spec: Spec,
    commands?: ReadonlyArray<string>,
  ) => Effect.Effect<Tree, SpawnError | Unavailable, Scope.Scope>
  /**
   * Makes a kernel pipe to join two trees, or gives `undefined` where none can be had, and the caller must relay. Put
   * `write` in the `fds` of one spec and `read` in those of another. A pipe from either real engine works on both.
   * Data waits in the pipe for the reader's start. The scope closes the ends that no start has used.
   */
  readonly pipe?: Effect.Effect<KernelPipe | undefined, never, Scope.Scope> | undefined
}

/** For each ability that is missing, the message of the `Unavailable` with that reason. */
export type Lacks = { readonly [Reason in "Pty" | "Pipeline" | "MemoryLimit" | "User"]?: string }

export interface KernelPipe {
  readonly read: PipeEnd
  readonly write: PipeEnd
}

/** A leader and all that descends from it. Every operation is safe at any time, also after the scope has closed. */
export interface Tree {
  /** The pid of the first stage's leader. */
  readonly pid: number
  /** The name of the engine that runs it. */
  readonly engine: string
  /** The signals that it can deliver, if those are not all. Any other fails with ENOSYS for each of its targets. */
  readonly signals?: ReadonlySet<NodeJS.Signals> | undefined
  readonly inputs: ReadonlyMap<number, TreeInput>
  readonly outputs: ReadonlyMap<number, TreeOutput>
  readonly terminal: Terminal | undefined
  /** Waits until every leader has exited. It does not wait for pipes to close, and other errors do not end it. */
  readonly exit: Effect.Effect<TreeExit>
  /** Every living member, the leader too. Zombies and released processes are not members. */
  readonly members: Effect.Effect<ReadonlyArray<Member>>
  /** Lists the members with their CPU time and memory, which costs more. */
  readonly processes: Effect.Effect<ReadonlyArray<Member & MemberUsage>>
  /** Lists the members with the traits that tell kinds of leftovers apart, which costs more. */
  readonly traits: Effect.Effect<ReadonlyArray<Member & Traits>>
  /** Lists the members with how each would handle this signal. Where that cannot be told, none has a handler. */
  readonly signalHandling: (signal: NodeJS.Signals) => Effect.Effect<ReadonlyArray<SignalHandling>>
  /** Measures now. Once the tree has emptied it gives the final figures, without waiting for anything. */
  readonly usage: Effect.Effect<TreeUsage>
  /** Waits until the tree's memory passes `spec.maxMemory`, and gives the bytes seen. It stops nothing, and may never end. */
  readonly overLimit: Effect.Effect<number>
  /** Waits until every leader has exited and no member is left. */
  readonly emptied: Effect.Effect<void>
  /**
   * Signals each targeted process once, and only while it is provably a member. On Linux no target sees its standard
   * input end, through the death of another, before it has the signal itself.
   */
  readonly signal: (signal: NodeJS.Signals, target: Target) => Effect.Effect<Delivery>
  /** Delivers all that members have written so far, even to paused outputs. It ends however much they still write. */
  readonly drain: Effect.Effect<void>
  /**
   * Lets these members and their future descendants go for good. They outlive the scope and the host, and once the
   * scope has closed their output is read and thrown away, so that they never die of a closed pipe.
   */
  readonly release: (pids: ReadonlyArray<number>) => Effect.Effect<void>
  /**
   * With `false`, the whole tree is treated as released when the scope closes or the host dies, and does not keep the
   * host's event loop alive. `true` takes that back. Everything else works as before in between.
   */
  readonly setHeld: (held: boolean) => Effect.Effect<void>
  /** The TCP ports on which members listen, in order. */
  readonly ports: Effect.Effect<ReadonlyArray<number>, Unavailable>
  /** Whether a member is blocked on reading input 0. Fails where that cannot be told. */
  readonly wantsInput: Effect.Effect<boolean, Unavailable>
  /** The outputs that were still open when supervision was lost after the leader's exit. They may lack their end. */
  readonly lostOutputs?: () => ReadonlyArray<number>
  /** Sets the listener for errors that end nothing. Those from before the call are delivered to it at once. */
  readonly onDiagnostic: (listener: (message: string) => void) => void
}

export type LeaderExit =
  | { readonly _tag: "Exited"; readonly exitCode: number }
  | { readonly _tag: "Signaled"; readonly signal: string }
  /** Supervision broke, so the leader's fate is unknown. The engine has killed what it could still find. */
  | { readonly _tag: "Lost"; readonly message: string }

/** The last stage's ending. `stages` is there for a pipeline alone, in order. A loss of supervision is `Lost` for all. */
export type TreeExit = LeaderExit & { readonly stages?: ReadonlyArray<StageExit> }

export interface StageExit {
  readonly pid: number
  readonly exit: LeaderExit
}

/** A figure that cannot be measured is absent. */
export interface MemberUsage {
  /** Milliseconds of user and system time. */
  readonly cpu?: number
  /** Resident bytes. */
  readonly memory?: number
}

/** The usage of a whole tree. `cpu` includes members that have ended, and `memory` counts a shared page once. */
export interface TreeUsage extends MemberUsage {
  readonly peakMemory?: number
}

export interface Traits {
  /** Its parent has gone. A leader never counts as an orphan. */
  readonly isOrphan: boolean
  /** It has left the job's session. */
  readonly hasOwnSession: boolean
  /** Whether it has one of the tree's outputs open. It is `undefined` where that cannot be told. */
  readonly holdsOutput: boolean | undefined
  /** Its input is a pipe from the job whose writers have gone, so it will finish once it has read the rest. */
  readonly isFinishing: boolean
  /** Its input is a pipe from the job, whether or not that still has a writer. */
  readonly isFed?: boolean
  /** It ignores the keyboard's signals, as what a shell starts with `&` does. In zsh, so does the reader of `>(…)`. */
  readonly isBackground?: boolean
  /** It is the first process of a pid namespace, which a sandbox keeps for as long as anything runs inside. */
  readonly isInit?: boolean
  /** The CPU time that it has used, if it is asleep. */
  readonly sleepsAt?: number | undefined
}

export interface SignalHandling {
  readonly pid: number
  readonly ppid: number
  /** It has a handler for the signal, and so may want its children alive for a while. */
  readonly handles: boolean
  /** Its parent is a shell, which runs no trap until this process has ended. */
  readonly isForeground: boolean
  /** It is a shell with job control, which ignores SIGTERM and saves its history on SIGHUP. */
  readonly isInteractiveShell: boolean
  /** It is GNU `timeout`, which forwards a signal to its command and then again to its whole group. */
  readonly forwardsSignalTwice?: boolean | undefined
  /** The path of the program that it runs. */
  readonly program?: string | undefined
  /** Its count of context switches, while it sleeps. If two listings agree on it, no handler has run in between. */
  readonly contextSwitches?: string | undefined
  /** The names of its standard input and output, where those are pipes. */
  readonly inputPipe?: string | undefined
  readonly outputPipe?: string | undefined
}

export interface Member {
  readonly pid: number
  readonly ppid: number
  /** Its arguments, or its name alone where they cannot be read. */
  readonly argv: ReadonlyArray<string>
}

/**
 * `"leader"` is the leader of each stage that still lives. `"group"` is every stage's process group; in the host's
 * session it means the leaders alone. Pids must be members.
 */
export type Target = "leader" | "group" | "tree" | ReadonlyArray<number>

/** The outcome of sending a signal. */
export interface Delivery {
  /** Whether any leader was alive and the kernel took the signal for it. */
  readonly leader: boolean
  /** One entry per process that refused it. A process that was already gone is no failure. */
  readonly failures: ReadonlyArray<{ readonly pid: number; readonly code: string }>
}

/** One of a tree's inputs, which the host writes. */
export interface TreeInput {
  /**
   * Queues the chunks whole and in order, and waits, without spinning, until the kernel has taken them. Gives `false`
   * if nobody can read them any more, at the latest when the scope closes.
   */
  readonly write: (...chunks: ReadonlyArray<Uint8Array>) => Effect.Effect<boolean>
  /** Writes one chunk as `write` does, but without a fiber. It may call `done` before it returns. */
  readonly writeNow: (chunk: Uint8Array, done: (taken: boolean) => void) => void
  /** Closes a pipe after what is queued, without waiting. Does nothing on a terminal, where end of input is a key. */
  readonly end: Effect.Effect<void>
}

/** One of a tree's outputs. Its bytes wait until `read` is called. While it is paused, a full pipe blocks the writer. */
export interface TreeOutput {
  /**
   * Starts reading, and may be called only once. The bytes may be overwritten after `onData` returns, so copy any that
   * must last. `onEnd` is called when no writer is left.
   */
  readonly read: (onData: (bytes: Buffer) => void, onEnd?: () => void) => void
  readonly pause: () => void
  readonly resume: () => void
}

export interface Terminal {
  /** Does nothing once the terminal is closed. */
  readonly resize: (size: TerminalSize) => Effect.Effect<void>
  /** Whether the kernel is assembling input into lines, and so limits their length. True where it cannot be told. */
  readonly canonical: Effect.Effect<boolean>
  /** Whether the kernel shows what is typed. True where it cannot be told. */
  readonly echoes: Effect.Effect<boolean>
  /** Whether each of those two questions starts a process. */
  readonly isCostlyToAsk?: boolean
  /** Whether a leftover has died of the SIGHUP that the leader's exit sends. Not every engine can tell. */
  readonly hasHungUp?: () => boolean
}
