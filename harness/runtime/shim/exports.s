# The start of each library with a vendor's name. An `export` line for each row of the table follows.

  .section .note.GNU-stack, "", @progbits
  .text

# r11 has the row and r10 its name. The argument registers are saved in order.
enter:
  .cfi_startproc
  sub $56, %rsp
  .cfi_adjust_cfa_offset 56
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rcx, 24(%rsp)
  mov %r8, 32(%rsp)
  mov %r9, 40(%rsp)
  mov %r11d, %edi
  mov %r10, %rsi
  mov %rsp, %rdx
  lea 56(%rsp), %rcx
  # Not through the PLT, whose first use would go through the loader and its auditor.
  call *warpdiff_enter@GOTPCREL(%rip)
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc

  .macro export name, id
  .globl \name
  .type \name, @function
\name:
  mov $\id, %r11d
  lea 1f(%rip), %r10
  jmp enter
1:
  .asciz "\name"
  .endm

