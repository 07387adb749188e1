#pragma once

namespace tercet::privacy {

/// The name of a SQLite VFS that is the default one with buffers. SQLite makes a system call for each page
/// that it reads or writes, and three for each that it journals. This joins neighbouring ones.
///
/// It keeps the promises on which SQLite's commits rest: a read sees every earlier write, a sync succeeds
/// only once they are all on the disk, and nothing that was read outlasts the lock that it was read under. So
/// a killed process loses only writes that a power cut could have lost too.
const char* buffered_vfs();

}  // namespace tercet::privacy
