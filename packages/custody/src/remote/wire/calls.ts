// The protocol between a client that starts jobs, called an owner, and its server. The operations come from the tables,
// and the calls that are written here give and take jobs. The client numbers each job, binding and capture itself, so it
// can close one whose answer it has never had.
import { Cause, Exit, Schema } from "../../effect.ts"
import { Rpc, RpcGroup } from "effect/rpc"
import { allJobOperations, serviceOperations } from "../../job/operations/table.ts"
import type { AnyExit } from "../../job/ownership/Lease.ts"
import { Capture, Frame } from "../../model/Capture.ts"
import { JobNotFound, Refused, SpawnError, StopFailed, Unavailable } from "../../model/errors.ts"
import { JobEvent, NoticeFilter } from "../../model/listing.ts"
import { LeftoverProcess } from "../../model/options.ts"
import { Plan } from "../../model/Plan.ts"
import { Bytes, OutputChunk } from "../../model/reading.ts"
import { ExactResult, JobInfo } from "../../model/Result.ts"
import { checkedOnArrival, rpcsOf } from "./operations.ts"

/** How a scope closed. The value or the error stays on its own side. */
const ExitKind = Schema.Literals(["success", "failure", "interruption"])
export type ExitKind = typeof ExitKind.Type

export const kindOf = (exit: AnyExit): ExitKind =>
  Exit.isSuccess(exit) ? "success" : Cause.hasInterruptsOnly(exit.cause) ? "interruption" : "failure"

export const exitOf = (kind: ExitKind): AnyExit =>
  kind === "success" ? Exit.void : kind === "failure" ? Exit.fail("Its owner failed.") : Exit.interrupt()

/**
 * Whether the plan has a descriptor or the session of the process that runs it. Such a plan cannot cross. Only the
 * server can tell where a file's path leads.
 */
export const usesHostDescriptors = ({ spec: { io } }: Plan): boolean =>
  io._tag === "Pipes" &&
  (io.session === "host" ||
    io.fds.some((fd) => typeof fd === "number" || (typeof fd === "object" && fd._tag === "PipeEnd")))

const job = Schema.Int
const plan = checkedOnArrival(
  Plan.check(Schema.makeFilter((plan) => plan.spec.client !== undefined && !usesHostDescriptors(plan))),
)
const launchErrors = [SpawnError, Refused, Unavailable] as const

const lifecycleCalls = RpcGroup.make(
  /** The job belongs to a scope of its own on the server, which `close` or the end of the connection closes. */
  Rpc.make("start", {
    payload: {
      job,
      plan,
      stdin: Schema.optional(Schema.Literals(["empty", "stream"])),
      wantsOutput: Schema.Boolean,
      decidesLeftovers: Schema.Boolean,
    },
    success: JobInfo,
    error: Schema.Union(launchErrors),
  }),
  Rpc.make("capture", {
    payload: { job, plan, scenario: checkedOnArrival(Schema.Unknown) },
    success: Schema.Struct({ capture: Capture, info: JobInfo }),
    error: Schema.Union([...launchErrors, StopFailed]),
  }),
  Rpc.make("get", {
    payload: { job, idOrName: Schema.String, filter: checkedOnArrival(NoticeFilter) },
    success: JobInfo,
    error: Schema.Union([JobNotFound, Refused]),
  }),
  /** Waits for the end without taking a notice. Nobody has asked for the result's data, so much of it is left out. */
  Rpc.make("ended", { payload: { job }, success: ExactResult }),
  Rpc.make("detach", { payload: { job, when: Schema.Literals(["now", "onSuccess"]) }, error: Refused }),
  /** Waits until the client need no longer keep this part of a start. */
  Rpc.make("unused", { payload: { job, part: Schema.Literals(["scope", "callbacks"]) } }),
  /** The binding lasts until `close` is called with its number. */
  Rpc.make("bind", { payload: { job, binding: Schema.Int }, success: Schema.NullOr(ExitKind) }),
  Rpc.make("close", { payload: { job, exit: ExitKind, forget: Schema.Boolean } }),
  /** The client will not use the number again. */
  Rpc.make("forget", { payload: { job } }),
  /** The client is about to leave. It is answered once all that ends with the client has ended. */
  Rpc.make("leave"),
)

/** Its type shows only the calls above. `handlersOf` and `callThrough` reach the others. */
export const OwnerCalls = lifecycleCalls.add(
  ...rpcsOf("job", allJobOperations),
  ...rpcsOf("service", serviceOperations),
) as unknown as typeof lifecycleCalls
export type OwnerCalls = RpcGroup.Rpcs<typeof OwnerCalls>

/** The server's calls to an owner, whose functions cannot cross the wire. */
export const CallbackCalls = RpcGroup.make(
  /** Each element is acknowledged, so it is a batch. */
  Rpc.make("stdin", { payload: { job }, success: Schema.Array(Bytes), error: Schema.String, stream: true }),
  /** Gives what went wrong in `onOutput`, `onLine` and `echo`. */
  Rpc.make("onChunks", { payload: { job, chunks: Schema.Array(OutputChunk) }, success: Schema.Array(Schema.String) }),
  Rpc.make("leftovers", { payload: { job, all: Schema.Array(LeftoverProcess) }, success: Schema.Array(Schema.String) }),
  Rpc.make("onFrames", { payload: { job, frames: Schema.Array(Frame) } }),
  Rpc.make("release", { payload: { binding: Schema.Int, exit: ExitKind } }),
  /** Is answered at once, which shows that the client can still be told of an ending. */
  Rpc.make("ping"),
)
export type CallbackCalls = RpcGroup.Rpcs<typeof CallbackCalls>

/** What the server tells an owner without waiting for an answer. */
export const Notification = Schema.Union([
  JobEvent,
  /** The whole list, for a client that has fallen too far behind to be sent each event. */
  Schema.TaggedStruct("Listed", { listed: Schema.Array(JobInfo) }),
  Schema.TaggedStruct("Log", { level: Schema.Literals(["Warn", "Error"]), message: Schema.String }),
])
export type Notification = typeof Notification.Type
