// The screens that draw Markdown and cards. The build puts them in a script of their own, so that the list can show
// before it has been read. `app.tsx` loads them.
export { Chat } from "./chat.tsx";
export { Inbox } from "./inbox.tsx";
