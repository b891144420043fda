;;; apply.el --- Time plans against Org's bare commands -*- lexical-binding: t; no-byte-compile: t -*-

;;; Commentary:

;; Run by apply.py, in an Org directory that holds ours.org and bare.org with
;; the same text.  Both get the same edits, at headings all through the file.

;;; Code:

(require 'org-agent-apply)

(defconst bench-rounds 20)
(defconst bench-turns 5)

(defun bench-seconds (function)
  "Return the processor time that FUNCTION takes, garbage collection included."
  (let ((start (get-internal-run-time)))
    (funcall function)
    (float-time (time-subtract (get-internal-run-time) start))))

(defun bench-line (fraction)
  "Return the line of an open, childless heading at FRACTION of the buffer."
  (goto-char (1+ (floor (* fraction (buffer-size)))))
  (while (progn (re-search-forward "^\\*+ ")
                (forward-line 0)
                (or (org-entry-is-done-p)
                    (/= (org-agent-outline-subtree-end (point))
                        (org-agent-outline-next (1+ (point))))))
    (forward-line 1))
  (line-number-at-pos))

(defun bench-go (line)
  (goto-char (point-min))
  (forward-line (1- line))
  (point))

(defun bench-bare (op line other)
  "Do OP at LINE, toward the line OTHER, as a user's own Lisp would; then save."
  (let ((to (and other (bench-go other))))
    (bench-go line)
    (pcase op
      ("set_todo" (org-todo "DONE"))
      ("insert" (org-insert-heading-respect-content) (insert "TODO Order brake pads") (org-demote))
      ("refile" (org-refile nil nil (list "" buffer-file-name nil to)))))
  (save-buffer))

(defun bench-order (op line other)
  (list :id (format "%s-%d-%d" op line (random 1000000)) :why "A benchmark" :skill "bench"
        :verdict "allow" :summary (list op)
        :files `((:name "ours.org" :digest ,(org-agent-digest)))
        :places `((:key "a" :file "ours.org" :line ,line)
                  ,@(and other `((:key "b" :file "ours.org" :line ,other))))
        :steps `((:op ,op :target "a" :to "b" :title "Order brake pads"
                      :todo ,(if (equal op "insert") "TODO" "DONE")))))

(defun bench-edit (name op fraction)
  "Return the seconds that OP takes at FRACTION of the file NAME."
  (with-current-buffer (org-agent-visit name)
    (let* ((line (bench-line fraction))
           (other (and (equal op "refile") (bench-line (mod (+ fraction 0.37) 0.95))))
           (order (bench-order op line other)))
      (bench-seconds
       (if (equal name "bare.org")
           (lambda () (bench-bare op line other))
         (lambda ()
           (let ((result (org-agent-apply order)))
             (unless (equal (plist-get result :status) "applied")
               (error "%s at line %d: %S" op line result)))))))))

(defun bench-mean (name op)
  "Return the mean seconds of OP in NAME, with and without garbage collection.
Each file has its rounds in a row, so that it pays for its own garbage."
  (bench-edit name op 0.9)
  (garbage-collect)
  (cl-flet ((mean (offset)
              (/ (cl-loop for round below bench-rounds
                          sum (bench-edit name op (/ (* 0.9 (+ round offset)) bench-rounds)))
                 bench-rounds)))
    (list (mean 0) (let ((gc-cons-threshold most-positive-fixnum)) (mean 0.5)))))

(defun bench-apply ()
  "Print Emacs's version, then a line of means for each edit: ours, then bare."
  (setq org-directory default-directory
        org-id-track-globally nil
        org-bookmark-names-plist nil
        make-backup-files nil
        create-lockfiles nil)
  (princ (format "%s\n" emacs-major-version))
  (dolist (op '("set_todo" "insert" "refile"))
    ;; The files take turns, so that a busy spell slows them alike.
    (let ((turns (cl-loop repeat bench-turns
                          collect (append (bench-mean "ours.org" op) (bench-mean "bare.org" op)))))
      (princ (apply #'format "%s %f %f %f %f\n" op
                    (apply #'cl-mapcar (lambda (&rest means) (/ (apply #'+ means) bench-turns))
                           turns))))))

;;; apply.el ends here
