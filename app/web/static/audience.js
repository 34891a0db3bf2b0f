// The choice of who may use a panel, as the API's text: "everyone", names with commas, or "" for no one.

export const namesIn = (text) => text.split(/[\s,]+/).filter(Boolean);

export function readAudience({ elements: { audience, members } }) {
  if (audience.value !== "members") return audience.value;
  if (!namesIn(members.value).length) throw new Error("Name the members who may use the panel.");
  return members.value;
}

export function showAudience({ elements: { audience, members } }, text) {
  const isList = !["", "admins", "everyone"].includes(text);
  audience.value = isList ? "members" : text.replace("admins", "");
  members.value = isList ? text : "";
}
