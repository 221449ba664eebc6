import { Data } from "effect"

/** A call that was turned down or could not be finished. The model reads the message. */
export class ToolError extends Data.TaggedError("ToolError")<{ readonly message: string }> {}
