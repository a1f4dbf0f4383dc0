/** The messages between the extension and its webview. */
import type {
  AnswerParams,
  CommandInfo,
  ContextUse,
  Event,
  InboxQuestion,
  SessionDetails,
} from "./protocol";

export type Answer = Pick<AnswerParams, "option" | "text" | "rule">;

export interface Status {
  details?: SessionDetails;
  context?: ContextUse;
  /** Another session's question, to show in place of this one's. */
  othersQuestion?: InboxQuestion;
  /** Why there is no connection. */
  trouble?: string;
  /** The labels of the next prompt's attachments. */
  attached: string[];
  /** Whether the user has changed the file that the open question proposes. */
  isAmended: boolean;
}

export interface Completion {
  insert: string;
  label: string;
  about?: string;
}

export type ToView =
  | { type: "event"; event: Event }
  | { type: "status"; status: Status }
  | { type: "clear" }
  | { type: "focus" }
  | { type: "note"; text: string; isError?: boolean }
  | { type: "command"; line: string; text: string; isTable: boolean }
  | { type: "help"; commands: CommandInfo[] }
  | { type: "putBack"; text: string }
  | { type: "completions"; word: string; items: Completion[] };

export type FromView =
  | { type: "ready" }
  | { type: "send"; text: string; queue: boolean }
  | { type: "answer"; questionId: string; answer: Answer }
  | { type: "proposal"; questionId: string; keepFocus: boolean }
  | { type: "patch"; diff: string }
  | { type: "complete"; word: string }
  | { type: "image"; mediaType: string; data: string }
  | { type: "detach"; index: number }
  | { type: "withdraw"; promptId: string }
  | { type: "open"; path: string; line: number; cwd?: string }
  | { type: "visit"; sessionId: string }
  | { type: "putAway" }
  | { type: "run"; action: "stop" | "model" | "mode" | "folder" };
