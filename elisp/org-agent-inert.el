;;; org-agent-inert.el --- Write any text into Org as mere text -*- lexical-binding: t -*-

;;; Commentary:

;; For the journal and the agent's other records, which quote the user and models.
;; The zero width space is the escape character that Org's manual advises.

;;; Code:

(require 'org-agent-core)

(defun org-agent-inert--break (regexp text)
  "Return TEXT with a zero width space before the last character of each REGEXP."
  (let ((case-fold-search t))
    (replace-regexp-in-string
     regexp (lambda (match) (concat (substring match 0 -1) "\u200b" (substring match -1)))
     text t t)))

(defconst org-agent-inert--live-anywhere "%%(\\|local[ ]variables:\\|<[0-9]"
  "What Emacs or the agenda acts on, even in a fixed-width line.")

(defun org-agent-inert-quote (text)
  "Return TEXT as fixed-width Org lines, each with its newline.
Nothing in them has a meaning to Org, and `org-agent-inert-unquote' gives
TEXT back."
  (mapconcat (lambda (line) (if (string-empty-p line) ":\n" (concat ": " line "\n")))
             (split-string (org-agent-inert--break
                            org-agent-inert--live-anywhere
                            (string-replace "\u200b" "\u200b\u200b" (substring-no-properties text)))
                           "\n")
             ""))

(defun org-agent-inert-unquote (lines)
  "Return the text that `org-agent-inert-quote' turned into LINES.
LINES is a string or a list of strings."
  (replace-regexp-in-string
   "\u200b\\(\u200b?\\)" "\\1"
   (mapconcat (lambda (line)
                (if (string-match "\\`[ \t]*: ?" line) (substring line (match-end 0)) line))
              (if (stringp lines) (split-string (string-remove-suffix "\n" lines) "\n") lines)
              "\n")
   t))

(defun org-agent-inert-title (text)
  "Return TEXT as one line that is mere text in a heading or a property."
  (let ((case-fold-search nil)
        (line (org-agent-inert--break
               (concat org-agent-inert--live-anywhere
                       "\\|\\[[[#%/0-9]\\|{{\\|<<\\|\\(?:src\\|call\\)_\\|\\(?:elisp\\|shell\\):"
                       "\\|\\(?:scheduled\\|deadline\\|closed\\|clock\\):\\|-\\*")
               (string-trim (replace-regexp-in-string
                             "[\0- \177\u0085\u2028\u2029]+" " " (substring-no-properties text))))))
    (concat (and (or (string-match-p "\\`\\(?:COMMENT\\|[[:upper:]]\\{2,\\}\\(?: \\|\\'\\)\\)" line)
                     (seq-some (lambda (sequence)
                                 (seq-some (lambda (keyword)
                                             (string-prefix-p
                                              (concat (car (split-string keyword "(")) " ")
                                              (concat line " ")))
                                           (cdr-safe sequence)))
                               (default-value 'org-todo-keywords)))
                 "\u200b")
            line
            (and (string-match-p "\\(?:\\`\\| \\):[^ ]+:\\'" line) "\u200b"))))

(defun org-agent-inert-privacy (record)
  "Return the private tag for the end of a heading, if RECORD is :private."
  (and (plist-get record :private) (format " :%s:" (or (car org-agent-private-tags) "private"))))

(provide 'org-agent-inert)
;;; org-agent-inert.el ends here
