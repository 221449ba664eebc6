// Failures in the shape that Effect's own Node layer gives them, with a description that names the cause.
import * as PlatformError from "effect/PlatformError"

export type SpawnerError = PlatformError.PlatformError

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

/** Escapes control characters, since a message may be printed on a terminal or be one line of a log. */
const escaped = (text: string): string =>
  text.replace(/\p{Cc}/gu, (control) =>
    control === "\n" ? "\\n" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  )

/** `subject` is the command, or for `access` the path. As in Node, the errno is the `code` of the cause. */
export const systemFailure = (
  method: string,
  subject: string,
  description: string,
  code?: string,
  syscall?: string,
): SpawnerError =>
  PlatformError.systemError({
    _tag: reasons[code ?? ""] ?? "Unknown",
    module: method === "access" ? "FileSystem" : "ChildProcess",
    method,
    description: escaped(description),
    pathOrDescriptor: escaped(subject),
    ...(syscall !== undefined && { syscall: escaped(syscall) }),
    cause: Object.assign(new Error(escaped(description)), code && { code }, syscall && { syscall }),
  })

export const badArgument = (description: string, method: string = "spawn"): SpawnerError =>
  PlatformError.badArgument({ module: "ChildProcess", method, description })
