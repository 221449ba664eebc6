// What every engine promises, by topic and name.
import { members } from "./members.ts"
import { starting } from "./starting.ts"
import { streams } from "./streams.ts"
import { terminals } from "./terminals.ts"

export const cases = { "a tree": starting, "input and output": streams, membership: members, "a terminal": terminals }
