// Failures in the shape that Effect's own Node layer gives them, with a description that names the cause.
import { PlatformError } from "effect"

export type Failure = PlatformError.PlatformError

const reasons: Readonly<Record<string, PlatformError.SystemErrorTag>> = {
  EACCES: "PermissionDenied",
  EBUSY: "Busy",
  EEXIST: "AlreadyExists",
  EISDIR: "BadResource",
  ELOOP: "BadResource",
  ENOENT: "NotFound",
  ENOTDIR: "BadResource",
  EPERM: "PermissionDenied",
  ETIMEDOUT: "TimedOut",
}

/** `subject` is the command, or the path. As in Node, the errno is the `code` of the cause. */
export const systemFailure = (
  method: string,
  subject: string,
  description: string,
  code?: string,
  module: "ChildProcess" | "FileSystem" = "ChildProcess",
): Failure =>
  PlatformError.systemError({
    _tag: reasons[code ?? ""] ?? "Unknown",
    module,
    method,
    description,
    pathOrDescriptor: subject,
    cause: Object.assign(new Error(description), code === undefined ? {} : { code }),
  })

export const badArgument = (description: string, method: string = "spawn"): Failure =>
  PlatformError.badArgument({ module: "ChildProcess", method, description })
