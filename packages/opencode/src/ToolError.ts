import { Data } from "effect"

/** A call that the plugin turned down or could not finish. The model reads the message. */
export class ToolError extends Data.TaggedError("ToolError")<{ readonly message: string }> {}
