//! Model files, to and from the IR.
