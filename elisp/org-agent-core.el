;;; org-agent-core.el --- Options, file names and JSON for org-agent -*- lexical-binding: t -*-

;;; Commentary:

;; What every other part needs: where things live, which files the agent may
;; touch, how a file is named toward the kernel, and how values are encoded.
;;
;; A file's name is relative to `org-directory', absolute when it lies
;; elsewhere, or "home:memory/..." and "home:skills/..." for the agent's own.

;;; Code:

(require 'org)
(require 'seq)
(require 'subr-x)

(defconst org-agent-version "0.1.0"
  "The version of the Emacs side.")

(defgroup org-agent nil
  "An assistant that lives in your Org files."
  :group 'org
  :prefix "org-agent-")

(defcustom org-agent-home
  (or (getenv "ORG_AGENT_HOME")
      (expand-file-name "org-agent" (or (getenv "XDG_DATA_HOME") "~/.local/share")))
  "The folder of what stays on this machine: keys (.env) and locks."
  :type 'directory)

(defcustom org-agent-memory-root nil
  "The folder that holds memory/ and skills/, or nil for `org-agent-home'.
Name a folder in your Org directory to have them synced and versioned."
  :type '(choice (const :tag "In the home" nil) directory))

(defcustom org-agent-private-tags '("private")
  "Tags, in any case, that keep an entry and all below it on this machine."
  :type '(repeat string))

(defcustom org-agent-private-paths nil
  "Wildcard patterns of files that stay on this machine, such as \"diary/*\".
A pattern is relative to `org-directory', or absolute."
  :type '(repeat string))

(defcustom org-agent-skill-settings nil
  "Values that replace the #+SETTING: lines of skills, as (SKILL NAME VALUE).
For example (policy file_alone t), or (filing inboxes (\"inbox\" \"in\")).
They outrank the settings ORG_AGENT_SKILL__NAME of the environment."
  :type '(repeat (list (symbol :tag "Skill") (symbol :tag "Setting") (sexp :tag "Value"))))

;;;; The parts of the mode

(defvar org-agent-parts nil
  "For each part of the mode, what turns it on and what turns it off.")

(defun org-agent-define-part (setup teardown)
  "Have the mode call SETUP when turned on, and TEARDOWN when turned off."
  (add-to-list 'org-agent-parts (cons setup teardown) t))

;;;; Files

(defvar org-agent-true-folders nil
  "If bound to a hash table, it remembers the true names of folders.")

(defun org-agent--true-folder (folder)
  "Return the true name of FOLDER, with a final slash."
  (cond ((not org-agent-true-folders) (file-name-as-directory (file-truename folder)))
        ((gethash folder org-agent-true-folders))
        (t (let* ((path (directory-file-name (expand-file-name folder)))
                  (above (file-name-directory path)))
             (puthash folder
                      (if (or (equal above path) (file-symlink-p path) (string-search ".." folder))
                          (file-name-as-directory (file-truename folder))
                        (concat (org-agent--true-folder above) (file-name-nondirectory path) "/"))
                      org-agent-true-folders)))))

(defun org-agent-directory ()
  "Return the true name of the Org directory."
  (org-agent--true-folder org-directory))

(defun org-agent-memory-directory ()
  "Return the true name of the folder that \"home:\" names start from."
  (org-agent--true-folder (or org-agent-memory-root org-agent-home)))

(defun org-agent-path (name)
  "Return the path of the file that the kernel knows as NAME."
  (cond ((string-prefix-p "home:" name)
         (concat (org-agent-memory-directory) (string-remove-prefix "home:" name)))
        ((string-prefix-p "/" name) name)
        (t (concat (org-agent-directory) name))))

(defun org-agent-name (path)
  "Return the name by which the kernel knows the file at PATH.
A link in the Org directory to a file elsewhere keeps the name of the link."
  (let* ((given (expand-file-name path))
         (true (if (file-symlink-p given)
                   (file-truename given)
                 (concat (org-agent--true-folder (file-name-directory given))
                         (file-name-nondirectory given))))
         (home (org-agent-memory-directory)))
    (or (and (or (string-prefix-p (concat home "memory/") true)
                 (string-prefix-p (concat home "skills/") true))
             (concat "home:" (string-remove-prefix home true)))
        (seq-some (pcase-lambda (`(,root . ,file))
                    (and (string-prefix-p root file) (string-remove-prefix root file)))
                  `((,(org-agent-directory) . ,true)
                    (,(org-agent-directory) . ,given)
                    (,(file-name-as-directory (expand-file-name org-directory)) . ,given)))
        true)))

(defun org-agent-folder-name (folder)
  "Return how the names of the files in FOLDER, which ends in a slash, begin."
  (string-remove-suffix "\1" (org-agent-name (concat folder "\1"))))

(defun org-agent-digest ()
  "Return the digest of the whole current buffer.
It is the SHA-1 of the text in UTF-8 with Unix line ends."
  (buffer-hash))

;;;; JSON

(defun org-agent-clean-text (string)
  "Return STRING without properties, with U+FFFD for what JSON cannot carry.
The length in characters does not change."
  (let ((case-fold-search nil))         ; Folding so wide a range takes milliseconds.
    (replace-regexp-in-string "[^\1-\ud7ff\ue000-\U0010ffff]" "\ufffd"
                              (string-to-multibyte (substring-no-properties string)) t t)))

(defun org-agent--clean (value)
  "Return VALUE with every string in it fit for JSON."
  (cond ((stringp value) (org-agent-clean-text value))
        ((vectorp value) (vconcat (mapcar #'org-agent--clean value)))
        ((and (consp value) (keywordp (car value))) (mapcar #'org-agent--clean value))
        ((consp value) (vconcat (mapcar #'org-agent--clean value)))
        (t value)))

(defun org-agent-encode (value)
  "Return VALUE as JSON text.
A plist is an object, a vector or any other list an array, nil is null,
t is true and `:false' is false."
  (let ((json (json-serialize (org-agent--clean value) :null-object nil :false-object :false)))
    (if (multibyte-string-p json) json (decode-coding-string json 'utf-8-unix))))

(defun org-agent-decode (json)
  "Return the value in the text JSON.
An object is a plist and an array a list; null and false are nil."
  (json-parse-string json :object-type 'plist :array-type 'list
                     :null-object nil :false-object nil))

;;;; The log

(defconst org-agent-log-buffer "*org-agent log*"
  "The buffer that holds the kernel's output and the errors of the Emacs side.")

(defun org-agent-log (format-string &rest arguments)
  "Add a line made of FORMAT-STRING and ARGUMENTS to the log buffer."
  (with-current-buffer (get-buffer-create org-agent-log-buffer t)
    (unless (derived-mode-p 'special-mode) (special-mode) (buffer-disable-undo))
    (let ((inhibit-read-only t))
      (save-excursion
        (goto-char (point-max))
        (insert (format-time-string "%T ") (apply #'format format-string arguments) "\n")
        (when (> (buffer-size) 400000) (delete-region (point-min) 200000))))))

(defmacro org-agent-guard (what &rest body)
  "Run BODY; if it fails, log that WHAT failed and return nil.
For code in hooks and timers, which must never break the user's command."
  (declare (indent 1) (debug t))
  `(condition-case-unless-debug failure
       (progn ,@body)
     (error (org-agent-log "%s failed: %s" ,what (error-message-string failure))
            (message "org-agent: %s failed; see the buffer %s" ,what org-agent-log-buffer)
            nil)))

(provide 'org-agent-core)
;;; org-agent-core.el ends here
