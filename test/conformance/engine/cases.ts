// What every engine promises, by topic and name.
import { files } from "./files.ts"
import { members } from "./members.ts"
import { pipelines } from "./pipelines.ts"
import { starting } from "./starting.ts"
import { streams } from "./streams.ts"
import { terminals } from "./terminals.ts"
import { usage } from "./usage.ts"
import { users } from "./users.ts"

export const cases = {
  "a tree": starting,
  "input and output": streams,
  membership: members,
  "a terminal": terminals,
  "a pipeline": pipelines,
  files,
  usage,
  users,
}
