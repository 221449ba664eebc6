// The calls of the protocol. An owner is a client that starts jobs, and its calls are the backend's methods. A viewer
// is the CLI, which needs only a few. `Callbacks` go from the server to an owner, whose functions cannot cross the
// wire.
import { Schema } from "effect"
import { Array as List, Boolean as Flag, Int, Literals, optional, String as Text, Struct, Union } from "effect/Schema"
import { Rpc, RpcGroup } from "effect/rpc"
import * as Custody from "../../index.ts"
import * as Far from "../../far.ts"
import * as Data from "./data.ts"
import { Bytes } from "./frames.ts"

const { InvalidOptions, JobEnded, JobInfo, JobNotFound, OutputLost, Refused, SpawnError, StopFailed, Unavailable } =
  Custody
const { checked, Result, StopRequest } = Data

/** The client numbers each job, binding and capture itself, so it can close one whose answer it has never had. */
const job = Int

const [owners, subscriber] = [checked(Far.OwnerFilter), checked(Far.NoticeFilter)]
const [size, readOptions] = [checked(Far.TerminalSize), checked(Far.ReadOptions)]
const error = Union([InvalidOptions, JobEnded, Refused])
const Found = Struct({ pid: Int, info: JobInfo })
const exact = { job, names: List(Data.StreamName), reader: Literals(["caller", "input", "holder"]) }
const launchErrors = [SpawnError, Refused, Unavailable] as const

export const OwnerCalls = RpcGroup.make(
  /** The job belongs to a scope of its own at the far end, which `close` or the end of the connection closes. */
  Rpc.make("start", {
    payload: {
      job,
      plan: Data.Plan,
      stdin: optional(Literals(["empty", "stream"])),
      wantsOutput: Flag,
      decidesLeftovers: Flag,
    },
    success: Found,
    error: Union(launchErrors),
  }),
  Rpc.make("close", { payload: { job, closing: Data.Closing, forget: Flag } }),
  /** The client will not use the number again. */
  Rpc.make("forget", { payload: { job } }),
  /** The client is about to leave. It is answered once all that ends with the client has ended. */
  Rpc.make("leave"),
  Rpc.make("approve", { payload: { executable: Text, approved: optional(List(Text)) }, success: Text, error: Refused }),
  Rpc.make("capture", {
    payload: { job, plan: Data.Plan, scenario: Schema.Any },
    success: Struct({ capture: Far.Capture, info: JobInfo }),
    error: Union([...launchErrors, StopFailed]),
  }),

  Rpc.make("jobs", { payload: { filter: owners }, success: List(JobInfo) }),
  Rpc.make("list", { payload: { filter: owners }, success: List(Far.TerminalInfo) }),
  Rpc.make("get", { payload: { job, idOrName: Text, filter: subscriber }, success: Found, error: JobNotFound }),
  Rpc.make("stopAll", {
    payload: { target: Union([List(Text), Struct({ owner: Text })]), filter: subscriber, request: StopRequest },
    success: List(Result),
    error: Union([JobNotFound, StopFailed]),
  }),
  Rpc.make("remove", { payload: { idOrName: Text, filter: owners }, error: Union([JobNotFound, Refused]) }),
  Rpc.make("notices", { payload: { filter: subscriber }, success: List(Far.Notice) }),
  Rpc.make("endings", { payload: { filter: subscriber }, success: Far.Notice, stream: true }),
  Rpc.make("acknowledge", { payload: { id: Text, filter: subscriber } }),

  Rpc.make("info", { payload: { job }, success: JobInfo }),
  Rpc.make("usage", { payload: { job }, success: Far.Usage }),
  Rpc.make("processes", { payload: { job }, success: List(Far.ProcessInfo) }),
  /** Waits for the end without taking a notice, and says whether the job's lease now holds adopted leftovers. */
  Rpc.make("ended", { payload: { job }, success: Struct({ info: JobInfo, hasAdopted: Flag }) }),
  Rpc.make("wait", { payload: { job }, success: Result }),
  Rpc.make("outcome", { payload: { job }, success: Result, error: StopFailed }),
  Rpc.make("stop", { payload: { job, request: StopRequest }, success: Result, error: StopFailed }),
  Rpc.make("requestStop", { payload: { job, request: StopRequest } }),
  Rpc.make("detach", { payload: { job, when: Literals(["now", "onSuccess"]) }, error: Refused }),
  /** The binding lasts until `close` is called with its number. */
  Rpc.make("bind", { payload: { job, binding: Int }, success: Schema.NullOr(Data.Closing) }),
  Rpc.make("warn", { payload: { job, message: Text } }),
  Rpc.make("setTimeout", { payload: { job, millis: Data.Millis }, error: JobEnded }),
  Rpc.make("signal", { payload: { job, signal: Data.Signal, options: checked(Far.SignalOptions) }, error }),
  Rpc.make("write", { payload: { job, data: Union([Text, Bytes]), secret: optional(Text) }, error }),
  Rpc.make("answer", { payload: { job, secret: Text }, error }),
  Rpc.make("paste", { payload: { job, text: Text }, error }),
  Rpc.make("press", { payload: { job, keys: List(Text) }, error }),
  Rpc.make("endInput", { payload: { job }, error: Union([JobEnded, Refused]) }),
  Rpc.make("resize", { payload: { job, size }, error }),
  Rpc.make("click", { payload: { job, click: checked(Far.Click) }, error }),
  Rpc.make("scroll", { payload: { job, scroll: checked(Far.Scroll) }, error }),
  Rpc.make("screen", { payload: { job }, success: Far.Screen, error: Refused }),
  Rpc.make("read", { payload: { job, options: readOptions }, success: Data.Read, error: InvalidOptions }),
  Rpc.make("tail", { payload: { job, lines: Int }, success: Data.Read }),
  Rpc.make("search", {
    payload: { job, pattern: Data.Pattern, options: checked(Far.SearchOptions) },
    success: Far.Search,
    error: InvalidOptions,
  }),
  Rpc.make("discardLog", { payload: { job } }),
  Rpc.make("waitFor", {
    payload: { job, request: Data.WaitRequest },
    success: Far.Waited,
    error: Union([InvalidOptions, Refused, Unavailable]),
  }),

  // Each element of a stream is acknowledged, so these carry all that is at hand in one.
  Rpc.make("attach", { payload: { job }, success: List(Bytes), error: Refused, stream: true }),
  Rpc.make("output", { payload: { job, mustBeWhole: Flag }, success: List(Bytes), error: OutputLost, stream: true }),
  Rpc.make("chunks", { payload: exact, success: Data.Chunks, error: OutputLost, stream: true }),
  Rpc.make("lines", { payload: exact, success: Data.Lines, error: OutputLost, stream: true }),
)

export const Callbacks = RpcGroup.make(
  Rpc.make("stdin", { payload: { job }, success: Bytes, error: Text, stream: true }),
  /** Gives what went wrong in `onOutput` and `onLine`. */
  Rpc.make("onChunks", { payload: { job, chunks: Data.Chunks }, success: List(Text) }),
  Rpc.make("leftovers", {
    payload: { job, all: List(Struct({ pid: Int, ppid: Int, argv: List(Text) })) },
    success: List(Text),
  }),
  Rpc.make("onFrames", { payload: { job, frames: List(Far.Frame) } }),
  Rpc.make("release", { payload: { binding: Int, closing: Data.Closing } }),
  /** Is answered at once, which shows that the client can still be told of an ending. */
  Rpc.make("ping"),
  Rpc.make("changed", { payload: { event: Far.JobEvent } }),
  Rpc.make("log", { payload: { level: Literals(["Warn", "Error"]), message: Text } }),
)

export const Row = Struct({
  ...Far.TerminalInfo.fields,
  /** The daemon's client, or else the program that runs the job. */
  host: Text,
  /** The process that runs the job. */
  hostPid: Int,
})
export type Row = typeof Row.Type

const id = Text
const viewerError = Union([JobNotFound, InvalidOptions])

/** None of these starts anything, or takes a notice from the job's owner. */
export const ViewerCalls = RpcGroup.make(
  /** Every listed job, and every other that is running. */
  Rpc.make("list", { success: List(Row) }),
  /** Only shows that the host still answers. */
  Rpc.make("ping"),
  /** Waits for the job's end. */
  Rpc.make("wait", { payload: { id }, success: JobInfo, error: JobNotFound }),
  /** The log, or its last `lines`, as it was logged or as text. With `follow` it goes on until the job ends. */
  Rpc.make("log", {
    payload: { id, asText: Flag, follow: Flag, lines: optional(Int.check(Schema.isGreaterThanOrEqualTo(0))) },
    success: Bytes,
    error: viewerError,
    stream: true,
  }),
  /**
   * While it lasts, the wire's bare bytes are the job's screen one way and the keys the other. Its elements say why keys
   * were dropped. The job's own emulator answers the queries, so a viewer must not. A connection is for one such call.
   */
  Rpc.make("attach", { payload: { id, size, readOnly: Flag }, success: Text, error: viewerError, stream: true }),
  /** Waits until the job has taken the keys so far. */
  Rpc.make("typed"),
  /** The viewer's window has changed. */
  Rpc.make("resize", { payload: { size } }),
  Rpc.make("stop", {
    payload: { id, request: StopRequest },
    success: JobInfo,
    error: Union([JobNotFound, StopFailed]),
  }),
)

export type OwnerCalls = RpcGroup.Rpcs<typeof OwnerCalls>
export type Callbacks = RpcGroup.Rpcs<typeof Callbacks>
export type ViewerCalls = RpcGroup.Rpcs<typeof ViewerCalls>

export const NoCalls = RpcGroup.make()
