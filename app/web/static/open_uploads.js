// Uploads that no job has used.

import { get } from "./api.js";
import { button, byId } from "./dom.js";
import { bytes, time } from "./format.js";
import { fillTable } from "./listing.js";
import { removeUpload } from "./tus.js";

export async function showOpenUploads(onRemoval = () => {}) {
  const uploads = await get("/uploads");
  byId("open-uploads").hidden = !uploads.length;
  fillTable(byId("uploads"), uploads, (upload) => [
    upload.name,
    `${bytes(upload.arrived)} of ${bytes(upload.size)}`,
    time(upload.expires_at),
    button("Remove", `Remove the upload of ${upload.name}`, async () => {
      await removeUpload(upload.id);
      await Promise.all([showOpenUploads(onRemoval), onRemoval()]);
    }),
  ]);
}
